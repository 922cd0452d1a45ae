#include <netinet/in.h>

#include "cli/reports.h"
#include "policy/settings.h"
#include "policy/text.h"
#include "syscall/table.h"

bool report_is_sound(const struct policy_report *report, size_t size)
{
	size_t start = offsetof(struct policy_report, text);

	return size > start && report->subject <= SUBJECT_OTHER &&
	       strnlen(report->text, size - start) < min(size - start, (size_t)PATH_MAX) &&
	       (report->subject != SUBJECT_ADDRESS || report->detail < USE_COUNT);
}

u8 report_rights(const struct policy_report *report)
{
	bool missing = report->flags & REPORT_MISSING;

	if (*report->text != '/' || (missing && !(report->flags & REPORT_ENTRY)))
		return 0;
	/* mkdir -p tries every directory on the way. */
	if (!missing && (report->nr == NR_mkdir || report->nr == NR_mkdirat))
		return RIGHT_LOOKUP;
	if (missing &&
	    (report->nr == NR_unlink || report->nr == NR_unlinkat || report->nr == NR_rmdir))
		return 0;
	return report->detail;
}

const char *report_verb(const struct policy_report *report)
{
	static const char *const uses[USE_COUNT] = { "connect", "connect", "bind", "bind",
						     "accept" };
	u8 detail = report->detail;

	if (report->subject == SUBJECT_ADDRESS)
		return uses[detail];
	if (report->subject == SUBJECT_STEP)
		return detail == STEP_TERMINATE ? "terminate" :
		       detail == STEP_SKIP	? "skip" :
		       detail == STEP_ALLOW	? "allow" :
						  "redirect";
	if (detail & RIGHT_CONNECT)
		return "connect";
	if (detail & RIGHT_CHANGE)
		return report->flags & REPORT_MISSING ? "create" : "change";
	if (detail & RIGHT_WRITE)
		return "write";
	return detail & RIGHT_EXECUTE ? "run" : detail & RIGHT_READ ? "read" : "find";
}

const char *report_peer(const struct policy_report *report, char text[PEER_TEXT_SIZE])
{
	bool udp = report->detail == USE_CONNECT_UDP || report->detail == USE_BIND_UDP;
	char room[ADDRESS_TEXT_SIZE];
	const char *host = address_text(report->address, room);
	bool brackets = strchr(host, ':');

	snprintf(text, PEER_TEXT_SIZE, "%s%s%s%s:%u", udp ? "udp:" : "", brackets ? "[" : "", host,
		 brackets ? "]" : "", report->port);
	return text;
}

/* A byte that is not UTF-8 becomes a lone surrogate, as in Python's surrogateescape. */
static void write_string(FILE *to, const char *key, const char *text)
{
	fprintf(to, ",\"%s\":\"", key);
	for (size_t length; *text; text += length ?: 1) {
		const u8 *byte = (const u8 *)text;

		length = text_character(text, strnlen(text, 4));
		if (!length)
			fprintf(to, "\\udc%02x", *byte);
		else if (*byte < ' ' || *byte == 0x7f || *byte == '"' || *byte == '\\')
			fprintf(to, "\\u%04x", *byte);
		else if (*byte == 0xc2 && byte[1] < 0xa0)
			fprintf(to, "\\u%04x", byte[1]);
		else if (*byte == 0xe2 && byte[1] <= 0x81)
			fprintf(to, "\\u%04x", 0x2000 | (byte[1] & 1) << 6 | (byte[2] & 0x3f));
		else
			fwrite(text, 1, length, to);
	}
	fputc('"', to);
}

void report_write_json(FILE *to, const struct policy_report *report)
{
	static const char *const keys[] = { "path", "path", "address", "rule", "what" };
	char peer[PEER_TEXT_SIZE];

	fprintf(to, "{\"pid\":%d,\"domain\":%d", report->pid, report->domain);
	write_string(to, "call", syscall_find(report->nr)->name ?: "unknown");
	fprintf(to, ",\"allowed\":%s", report->flags & REPORT_DENIED ? "false" : "true");
	if (report->subject != SUBJECT_OTHER)
		write_string(to, report->subject == SUBJECT_STEP ? "action" : "use",
			     report_verb(report));
	write_string(to, keys[report->subject],
		     report->subject == SUBJECT_ADDRESS ? report_peer(report, peer) : report->text);
	fputs("}\n", to);
}

bool is_too_wide(const struct spec *spec, const char *directory)
{
	static const char *const wide[] = { "/.config", "/.local", "/.local/share", "/.ssh",
					    "/.gnupg" };
	const char *home = spec->home && *spec->home == '/' ? spec->home : "/";
	const char *rest = path_below(directory, home);

	for (size_t i = 0; i < ARRAY_SIZE(wide) && rest; i++)
		if (!strcmp(rest, wide[i]))
			return true;
	return !strchr(directory + 1, '/') || path_below(home, directory);
}

void path_cut(char *path)
{
	char *slash = strrchr(path, '/');

	slash[slash == path] = '\0';
}
