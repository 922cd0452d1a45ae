/* Requests for terminals, sockets and plain files. Any other could reach memory by itself. */
#include <asm/ioctls.h>
#include <asm/sockios.h>
#include <asm/termbits.h>
#include <linux/fiemap.h>
#include <linux/fs.h>
#include <linux/random.h>
#include <linux/sockios.h>

#include "filters/base/rules.h"
#include "monitor/fd.h"
#include "syscall/args.h"

static long clone_range(struct call *call)
{
	long error = args_stabilize(call, 2, sizeof(struct file_clone_range));

	return error ?: call_using(call, (int)((struct file_clone_range *)call->arg[2])->src_fd);
}

static bool is_terminal_request(u32 request)
{
	switch (request) {
	case TCGETS ... TIOCNXCL:
	case TIOCGPGRP:
	case TIOCOUTQ:
	case TIOCGWINSZ ... TIOCSSOFTCAR:
	case TIOCGSERIAL:
	case TIOCPKT:
	case TIOCGETD:
	case TCSBRKP:
	case TIOCSBRK ... TIOCGSID:
	case TCGETS2:
	case TCSETS2:
	case TCSETSW2:
	case TCSETSF2:
	case TIOCGPTN:
	case TIOCSPTLCK:
	case TIOCGDEV:
	case TIOCGPKT:
	case TIOCGPTLCK:
	case TIOCGEXCL:
	case TIOCMIWAIT:
	case TIOCGICOUNT:
		return true;
	default:
		return false;
	}
}

static bool is_socket_request(u32 request)
{
	switch (request) {
	case FIOGETOWN ... SIOCGSTAMPNS_OLD:
	case SIOCGIFNAME:
	case SIOCGIFCONF:
	case SIOCGIFFLAGS:
	case SIOCGIFADDR:
	case SIOCGIFDSTADDR:
	case SIOCGIFBRDADDR:
	case SIOCGIFNETMASK:
	case SIOCGIFMETRIC:
	case SIOCGIFMTU:
	case SIOCGIFHWADDR:
	case SIOCGIFINDEX:
	case SIOCGIFTXQLEN:
	case SIOCGIFMAP:
	case SIOCOUTQNSD:
		return true;
	default:
		return false;
	}
}

static bool is_file_request(u32 request)
{
	switch (request) {
	case FIONREAD:
	case FIONBIO:
	case FIONCLEX ... FIOASYNC:
	case FIOQSIZE:
	case FIGETBSZ:
	case FS_IOC_FIEMAP:
	case FS_IOC_GETFLAGS:
	case FS_IOC_SETFLAGS:
	case FS_IOC_GETVERSION:
	case FS_IOC_FSGETXATTR:
	case RNDGETENTCNT:
		return true;
	default:
		return false;
	}
}

long rule_ioctl(struct call *call)
{
	u32 request = call->arg[1];

	switch (request) {
	case TIOCSTI:
	case TIOCLINUX:
		return deny(call, EPERM, "it would type into the terminal");
	case TIOCGPTPEER:
		return fd_adopt(call->domain, caller_syscall(call));
	case FICLONE:
		return call_using(call, (int)call->arg[2]);
	case FICLONERANGE:
		return clone_range(call);
	case TIOCSCTTY:
	case TIOCNOTTY:
	case TIOCSPGRP:
	case TIOCSIG:
	case FIOSETOWN:
	case SIOCSPGRP:
		if (!domain_is_top(call->domain))
			return deny(call, EPERM, "only the top domain may direct signals");
		return caller_syscall(call);
	default:
		if (is_terminal_request(request) || is_socket_request(request) ||
		    is_file_request(request))
			return caller_syscall(call);
		return deny(call, ENOTTY,
			    "the request is not for a terminal, a socket or a plain file");
	}
}
