/* The keys that are also flags of jenny run. */
#ifndef JENNY_POLICY_SETTINGS_H
#define JENNY_POLICY_SETTINGS_H

#include "policy/spec.h"

#define ADDRESS_TEXT_SIZE 46

struct setting {
	const char *key, *section;

	void (*set)(struct spec *spec, const struct setting *setting, const char *value);
	int kind;
	bool optional;
};

/* Takes a folded key. NULL if there is none. */
const struct setting *setting_find(const char *key);

/* @shown_at is what followed "=>", or NULL. */
void setting_apply(struct spec *spec, const struct setting *setting, const char *value,
		   const char *shown_at);

/* "[tcp:|udp:]HOST:PORT", in peers.c. */
void peer_parse(struct spec *spec, enum direction direction, const char *text);
bool address_parse(const char *text, u8 address[16]);
const char *address_text(const u8 address[16], char text[ADDRESS_TEXT_SIZE]);
const char *host_name(struct spec *spec, const char *text);

/* In presets.c. */
void preset_apply(struct spec *spec, const char *name);

#endif
