/* An accepted signature puts each argument in exactly one place. */
#include "domain/signature.h"
#include "fuzz.h"

int LLVMFuzzerTestOneInput(const u8 *data, size_t size)
{
	char *text = calloc(size + 1, 1);
	struct signature signature;

	if (!signature_parse(memcpy(text, data, size), &signature)) {
		size_t placed = signature.stack_words;

		for (size_t i = 0; i < ARRAY_SIZE(signature.masks); i++)
			placed += signature.masks[i] != 0;
		for (size_t i = 0; i < ARRAY_SIZE(signature.vector_masks); i++)
			placed += signature.vector_masks[i] != 0;
		assert(placed == (text[2] == 'v' ? 0 : strlen(text) - strlen("v()")));
		assert(strlen(text) < SIGNATURE_SIZE);
	}
	free(text);
	return 0;
}
