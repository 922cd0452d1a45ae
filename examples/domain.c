/* Runs a parser in a domain that sees only the memory that it is given. */
#include <err.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>

#include <jenny.h>

static int count_words(const char *text)
{
	int words = 0;

	for (; *text; text++)
		words += text[0] != ' ' && (text[1] == ' ' || !text[1]);
	return words;
}

int main(void)
{
	char text[] = "one two three";
	int domain = jenny_init(NULL) ?: jenny_domain_create(0);
	char *input = domain < 0 ? NULL : jenny_mmap(domain, sizeof(text), PROT_READ | PROT_WRITE);
	int (*count)(const char *) = input ? jenny_dcall_create(domain, count_words, "i(p)") : NULL;

	if (!count)
		errx(1, "%s", jenny_error());
	memcpy(input, text, sizeof(text));
	printf("%d words\n", count(input));
	if (count(text) < 0 && jenny_dcall_failed())
		puts("the host's text is out of its reach");
	return jenny_domain_free(domain);
}
