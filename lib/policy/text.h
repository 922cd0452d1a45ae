/* The words, strings and lists that values are made of. */
#ifndef JENNY_POLICY_TEXT_H
#define JENNY_POLICY_TEXT_H

#include <stdio.h>

#include "policy/spec.h"

#define SHOWN 200 /* bytes of a user's text in a message */

/* These read at *@at and move it on, counting lines in @spec->place. */
void text_skip_space(struct spec *spec, const char **at);

/* Takes @token if it comes next, in any letter case. A word must end there. */
bool text_take(struct spec *spec, const char **at, const char *token);

/* Letters, digits and underscores; empty if there are none. */
const char *text_word(struct spec *spec, const char **at);

/* Ends the work, as @what should have come at @at. */
_Noreturn void text_fail_before(struct spec *spec, const char *what, const char *at);

/* A string in double quotes, with \\, \", \n, \r, \t and \xNN. */
const char *text_string(struct spec *spec, const char **at, size_t *length);

/* A string, or bare text up to a comma, a line's end or "=>". */
const char *text_item(struct spec *spec, const char **at);

/* The length of the UTF-8 character at @text, or 0 if there is none. */
size_t text_character(const char *text, size_t size);

/* Writes @text so that text_item() gives it back. */
void text_write_item(FILE *to, const char *text);

/* Lower case, with '_' for '-'. */
char *text_fold(struct spec *spec, const char *text);

#endif
