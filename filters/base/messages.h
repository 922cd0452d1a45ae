#ifndef JENNY_MESSAGES_H
#define JENNY_MESSAGES_H

#include <sys/socket.h>

#include "base/base.h"

#define SCM_PIDFD 4

/* Walks the descriptors in a copy of control data, as the kernel does. */
struct cursor {
	const struct msghdr *header;
	size_t message, index;
};

static inline int *next_descriptor(struct cursor *at)
{
	size_t size = at->header->msg_control ? at->header->msg_controllen : 0;

	while (at->message + sizeof(struct cmsghdr) <= size) {
		struct cmsghdr *message = (void *)((char *)at->header->msg_control + at->message);

		if (message->cmsg_len < sizeof(*message) || message->cmsg_len > size - at->message)
			break;
		if (message->cmsg_level == SOL_SOCKET &&
		    (message->cmsg_type == SCM_RIGHTS || message->cmsg_type == SCM_PIDFD) &&
		    at->index < (message->cmsg_len - sizeof(*message)) / sizeof(int))
			return (int *)CMSG_DATA(message) + at->index++;
		at->message += CMSG_ALIGN(message->cmsg_len);
		at->index = 0;
	}
	return NULL;
}

#endif
