#include "domain/signature.h"

/* Zero for what is no type. */
static u64 mask_of(char letter)
{
	if (letter == 'i' || letter == 'f')
		return UINT32_MAX;
	return letter == 'l' || letter == 'p' || letter == 'd' ? UINT64_MAX : 0;
}

static bool is_floating(char letter)
{
	return letter == 'f' || letter == 'd';
}

const char *signature_parse(const char *text, struct signature *signature)
{
	size_t integers = 0, vectors = 0, count = 0;

	*signature = (struct signature){ .result = text[0] };
	if (text[0] != 'v' && !mask_of(text[0]))
		return "the result must be one of the letters v i l p f d";
	*(is_floating(text[0]) ? &signature->vector_result_mask : &signature->result_mask) =
		mask_of(text[0]);
	if (text[1] != '(')
		return "the arguments must follow the result in parentheses";
	for (text += starts_with(text + 2, "v)") ? 3 : 2; mask_of(*text); text++) {
		u8 word = signature->stack_words;

		if (++count > SIGNATURE_ARGS_MAX)
			return "a function can have at most 127 arguments";
		if (is_floating(*text) && vectors < ARRAY_SIZE(signature->vector_masks)) {
			signature->vector_masks[vectors++] = mask_of(*text);
		} else if (!is_floating(*text) && integers < ARRAY_SIZE(signature->masks)) {
			signature->masks[integers++] = mask_of(*text);
		} else {
			signature->narrow_words[word / 64] |=
				mask_of(*text) == UINT32_MAX ? BIT(word % 64) : 0;
			signature->stack_words++;
		}
	}
	if (*text && *text != ')')
		return "each argument must be one of the letters i l p f d";
	return !strcmp(text, ")") ? NULL : "it must end with the closing parenthesis";
}
