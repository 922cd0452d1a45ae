// Jenny for C++17: owning handles, signatures that follow from types, and exceptions.
#ifndef JENNY_HPP
#define JENNY_HPP

#include <cerrno>
#include <cmath>
#include <cstddef>
#include <exception>
#include <memory>
#include <system_error>
#include <type_traits>
#include <utility>

#include <sys/mman.h>

#include "jenny.h"

namespace jenny
{

// A failed call or dcall. what() starts with the sentence from jenny_error().
class error : public std::system_error
{
      public:
	explicit error(int number = errno, const char *why = nullptr)
	    : std::system_error(number, std::generic_category(), why ? why : jenny_error())
	{
	}
};

namespace detail
{

inline int check(int result)
{
	if (result == -1)
		throw error();
	return result;
}

template <class T> T *check(T *result)
{
	if (!result)
		throw error();
	return result;
}

template <class T> constexpr char letter()
{
	if constexpr (std::is_void_v<T>)
		return 'v';
	else if constexpr (std::is_pointer_v<T> || std::is_reference_v<T>)
		return 'p';
	else if constexpr (std::is_same_v<T, float>)
		return 'f';
	else if constexpr (std::is_same_v<T, double>)
		return 'd';
	else {
		static_assert((std::is_integral_v<T> || std::is_enum_v<T>)&&sizeof(T) <=
				      sizeof(long),
			      "only numbers, pointers and references cross a dcall");
		return sizeof(T) <= sizeof(int) ? 'i' : 'l';
	}
}

// Thrown by an entry point, and not yet rethrown. Domains that share the heap share this too.
inline thread_local std::exception_ptr in_flight;

// What travels in place of a result. Each kind has a value that may mean failure.
template <class R>
using wire = std::conditional_t<std::is_floating_point_v<R> || std::is_pointer_v<R>, R, long>;

template <class W> bool may_have_failed(W result)
{
	if constexpr (std::is_floating_point_v<W>)
		return std::isnan(result);
	else if constexpr (std::is_pointer_v<W>)
		return !result;
	else
		return result == -1;
}

template <auto function, class R, class... A> wire<R> entry(A... arguments) noexcept
{
	try {
		if constexpr (std::is_void_v<R>) {
			function(static_cast<A>(arguments)...);
			return 0;
		} else {
			return static_cast<wire<R>>(function(static_cast<A>(arguments)...));
		}
	} catch (...) {
		in_flight = std::current_exception();
		return {};
	}
}

struct unmapper {
	std::size_t size;

	void operator()(void *memory) const
	{
		jenny_munmap(memory, size);
	}
};

// An id that is freed with its last owner.
template <int (*release)(int)> class handle
{
      public:
	handle(handle &&other) noexcept : id_(std::exchange(other.id_, -1))
	{
	}

	handle &operator=(handle &&other) noexcept
	{
		std::swap(id_, other.id_);
		return *this;
	}

	~handle()
	{
		if (id_ >= 0)
			release(id_);
	}

	int id() const
	{
		return id_;
	}

      protected:
	explicit handle(int id) : id_(check(id))
	{
	}

      private:
	int id_;
};

} // namespace detail

// signature<int(char *, long)>::value is "i(pl)".
template <class F> struct signature;

template <class R, class... A> struct signature<R(A...)> {
	static constexpr char value[] = { detail::letter<R>(), '(', detail::letter<A>()..., ')',
					  0 };
};

template <class R, class... A> struct signature<R(A...) noexcept> : signature<R(A...)> {
};

inline void init(const jenny_config *config = nullptr)
{
	detail::check(jenny_init(config));
}

// Zeroed memory. It must go before the domain or key that it came from.
template <class T> using memory = std::unique_ptr<T[], detail::unmapper>;

template <class F> class dcall;

// Called like the function. Throws what that threw, or jenny::error if the call failed.
template <class R, class... A> class dcall<R(A...)>
{
	static_assert(!std::is_reference_v<R>, "return a pointer, which can tell of failure");

      public:
	using pointer = detail::wire<R> (*)(A...);

	explicit dcall(int domain, pointer entry)
	    : pointer_(reinterpret_cast<pointer>(
		      detail::check(jenny_dcall_create(domain, reinterpret_cast<void *>(entry),
						       signature<detail::wire<R>(A...)>::value))))
	{
	}

	R operator()(A... arguments) const
	{
		detail::wire<R> result = pointer_(static_cast<A>(arguments)...);

		if (detail::in_flight)
			std::rethrow_exception(std::exchange(detail::in_flight, nullptr));
		if (int number = detail::may_have_failed(result) ? jenny_dcall_failed() : 0)
			throw error(number);
		return static_cast<R>(result);
	}

	const dcall &allow(int caller) const
	{
		detail::check(jenny_dcall_allow(reinterpret_cast<void *>(pointer_), caller));
		return *this;
	}

	// For a domain that cannot throw. An exception then waits for the next operator() to end.
	pointer get() const
	{
		return pointer_;
	}

      private:
	pointer pointer_;
};

namespace detail
{

template <auto function, class R, class... A> dcall<R(A...)> make_dcall(int domain, R (*)(A...))
{
	return dcall<R(A...)>(domain, entry<function, R, A...>);
}

template <class T>
memory<T> allocate(void *(*map)(int, std::size_t, int), int id, std::size_t count)
{
	static_assert(std::is_trivial_v<T>, "the memory is zeroed, and no constructor runs");
	std::size_t size = count > ~std::size_t() / sizeof(T) ? ~std::size_t() : count * sizeof(T);

	return memory<T>(static_cast<T *>(check(map(id, size, PROT_READ | PROT_WRITE))), { size });
}

} // namespace detail

// An entry point of the current domain, for others to call back once they are allowed.
template <auto function> auto callback()
{
	return detail::make_dcall<function>(jenny_domain_current(), function);
}

class domain : public detail::handle<jenny_domain_free>
{
      public:
	explicit domain(unsigned int flags = 0) : handle(jenny_domain_create(flags))
	{
	}

	template <auto function> auto dcall() const
	{
		return detail::make_dcall<function>(id(), function);
	}

	template <class T> memory<T> allocate(std::size_t count = 1) const
	{
		return detail::allocate<T>(jenny_mmap, id(), count);
	}

	void filter(long nr, jenny_filter function) const
	{
		detail::check(jenny_sysfilter_domain(id(), nr, function));
	}

	void release() const
	{
		detail::check(jenny_domain_release_child(id()));
	}
};

class key : public detail::handle<jenny_key_free>
{
      public:
	key() : handle(jenny_key_alloc())
	{
	}

	void give(const domain &to, jenny_key_access access) const
	{
		detail::check(jenny_key_give(id(), to.id(), access));
	}

	template <class T> memory<T> allocate(std::size_t count = 1) const
	{
		return detail::allocate<T>(jenny_key_mmap, id(), count);
	}
};

} // namespace jenny

#include "jenny_lib.hpp"

#endif
