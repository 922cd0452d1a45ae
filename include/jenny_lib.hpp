// Sandboxed libraries for C++17. jenny.hpp includes this file.
#ifndef JENNY_LIB_HPP
#define JENNY_LIB_HPP

#include <cstdlib>
#include <string>

// A function of the library, with the type that its header declares.
#define JENNY_FUNCTION(library, name) (library).template function<decltype(name)>(#name)

namespace jenny
{

namespace detail
{

struct library_freer {
	jenny_lib *lib;

	void operator()(void *memory) const
	{
		jenny_free(lib, memory);
	}
};

struct library_closer {
	void operator()(jenny_lib *lib) const
	{
		jenny_dlclose(lib);
	}
};

// What a result arrives as: something that can be -1, whatever bits the library has left.
template <class R>
using returned = std::conditional_t<std::is_void_v<R> || letter<R>() == 'i', int, wire<R>>;

template <auto function, class R, class... A> auto make_callback(jenny_lib *lib, R (*)(A...))
{
	void *called = reinterpret_cast<void *>(entry<function, R, A...>);

	return reinterpret_cast<R (*)(A...)>(
		check(jenny_callback(lib, called, signature<R(A...)>::value)));
}

} // namespace detail

// Memory that both sides can use. It must go before its library is reset or closed.
template <class T> using shared = std::unique_ptr<T[], detail::library_freer>;

template <class F> class library_function;

// Called like the function. Throws jenny::error if the call fails, or what a callback threw.
template <class R, class... A> class library_function<R(A...)>
{
	static_assert(!std::is_reference_v<R>, "take a pointer, and check it before use");
	using result_type = detail::returned<R>;

      public:
	library_function(jenny_lib *lib, const char *name)
	    : lib_(lib), pointer_(reinterpret_cast<result_type (*)(A...)>(detail::check(
				 jenny_dlsym(lib, name, signature<result_type(A...)>::value))))
	{
	}

	R operator()(A... arguments) const
	{
		result_type result = pointer_(static_cast<A>(arguments)...);
		int number = detail::may_have_failed(result) ? jenny_dcall_failed() : 0;

		if (detail::in_flight)
			std::rethrow_exception(std::exchange(detail::in_flight, nullptr));
		if (number)
			throw error(number, jenny_lib_error(lib_));
		if constexpr (std::is_same_v<R, bool>)
			return static_cast<unsigned char>(result) != 0;
		else
			return static_cast<R>(result);
	}

      private:
	jenny_lib *lib_;
	result_type (*pointer_)(A...);
};

template <class R, class... A>
class library_function<R(A...) noexcept> : public library_function<R(A...)>
{
	using library_function<R(A...)>::library_function;
};

class library
{
      public:
	explicit library(const char *name, const jenny_lib_options *options = nullptr)
	    : lib_(detail::check(jenny_dlopen(name, options)))
	{
	}

	jenny_lib *get() const
	{
		return lib_.get();
	}

	template <class F> library_function<F> function(const char *name) const
	{
		return { get(), name };
	}

	// If it throws, the library gets zero, and the exception leaves the call that is running.
	template <auto called> auto callback() const
	{
		return detail::make_callback<called>(get(), called);
	}

	// Zeroed, and no constructor runs.
	template <class T> shared<T> allocate(std::size_t count = 1) const
	{
		return shared<T>(
			static_cast<T *>(detail::check(jenny_calloc(get(), count, sizeof(T)))),
			{ get() });
	}

	shared<char> share(const std::string &text) const
	{
		shared<char> copy = allocate<char>(text.size() + 1);

		text.copy(copy.get(), text.size());
		return copy;
	}

	// These two follow a pointer that came from the library.
	template <class T> T read(const T *from) const
	{
		static_assert(std::is_trivially_copyable_v<T>, "only plain data can be copied out");
		T value;

		detail::check(jenny_lib_read(get(), &value, from, sizeof(T)));
		return value;
	}

	std::string string(const char *from, std::size_t limit) const
	{
		std::unique_ptr<char, void (*)(void *)> copy(
			detail::check(jenny_lib_string(get(), from, limit)), std::free);

		return copy.get();
	}

	void reset() const
	{
		detail::check(jenny_lib_reset(get()));
	}

	void seal() const
	{
		detail::check(jenny_lib_seal(get()));
	}

      private:
	std::unique_ptr<jenny_lib, detail::library_closer> lib_;
};

} // namespace jenny

#endif
