// Prints an outline of the XML on standard input, with TinyXML-2 in a sandbox.
#include <iostream>
#include <iterator>

#include <tinyxml2.h>

#include <jenny.hpp>

using namespace tinyxml2;

namespace
{

constexpr std::size_t text_max = 1 << 20;
constexpr int depth_max = 100;

// A member function is a function under its mangled name, whose first argument is `this`.
struct parser {
	using step = const XMLElement *(const void *, const char *);

	jenny::library lib{ "libtinyxml2.so.9" };
	jenny::library_function<void(void *, bool, Whitespace)> construct{
		lib.get(), "_ZN8tinyxml211XMLDocumentC1EbNS_10WhitespaceE"
	};
	jenny::library_function<int(void *, const char *, std::size_t)> parse{
		lib.get(), "_ZN8tinyxml211XMLDocument5ParseEPKcm"
	};
	jenny::library_function<const char *(const void *)> error{
		lib.get(), "_ZNK8tinyxml211XMLDocument8ErrorStrEv"
	},
		name{ lib.get(), "_ZNK8tinyxml27XMLNode5ValueEv" },
		text{ lib.get(), "_ZNK8tinyxml210XMLElement7GetTextEv" };
	jenny::library_function<step> child{ lib.get(),
					     "_ZNK8tinyxml27XMLNode17FirstChildElementEPKc" },
		sibling{ lib.get(), "_ZNK8tinyxml27XMLNode18NextSiblingElementEPKc" };
};

// The pointers to elements only ever go back to the library.
// NOLINTNEXTLINE(misc-no-recursion)
void outline(const parser &xml, const void *parent, int depth)
{
	for (auto *each = xml.child(parent, nullptr); each && depth < depth_max;
	     each = xml.sibling(each, nullptr)) {
		std::cout << std::string(depth, ' ') << xml.lib.string(xml.name(each), text_max);
		if (const char *text = xml.text(each))
			std::cout << ": " << xml.lib.string(text, text_max);
		std::cout << '\n';
		outline(xml, each, depth + 1);
	}
}

} // namespace

int main()
try {
	jenny::init();
	const parser xml;
	const std::string input(std::istreambuf_iterator<char>(std::cin), {});
	auto document = xml.lib.allocate<XMLDocument>();

	xml.construct(document.get(), true, COLLAPSE_WHITESPACE);
	if (xml.parse(document.get(), xml.lib.share(input).get(), input.size()) != XML_SUCCESS)
		throw std::runtime_error(xml.lib.string(xml.error(document.get()), text_max));
	outline(xml, document.get(), 0);
} catch (const std::exception &failure) {
	std::cerr << failure.what() << '\n';
	return 1;
}
