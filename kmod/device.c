// SPDX-License-Identifier: GPL-2.0-only OR MIT
/* The device: each open file holds at most one configuration, which never changes. */
#include <linux/bitfield.h>
#include <linux/fs.h>
#include <linux/miscdevice.h>
#include <linux/mm.h>
#include <linux/module.h>
#include <linux/random.h>
#include <linux/slab.h>
#include <linux/uaccess.h>
#include <linux/xarray.h>

#include "delegate.h"

/* The mark makes a token non-canonical. The nonce tells apart the users of one index. */
#define TOKEN_MARK BIT_ULL(63)
#define TOKEN_NONCE GENMASK_ULL(55, 24)
#define TOKEN_INDEX GENMASK_ULL(23, 0)

static_assert(sizeof(struct pku_delegate_request) == 48);

struct client {
	struct pku_delegate_config config;
	u64 token; /* zero until @config is set */
	u32 index;
	struct mutex lock; /* orders the ioctls on one file */
	struct rcu_head rcu;
};

static DEFINE_XARRAY_FLAGS(clients, XA_FLAGS_ALLOC | XA_FLAGS_ACCOUNT);

const struct pku_delegate_config *delegate_find(unsigned long token)
{
	struct client *client;

	if (!(token & TOKEN_MARK))
		return NULL;
	client = xa_load(&clients, FIELD_GET(TOKEN_INDEX, token));
	/* Pairs with the release in client_configure(). */
	if (!client || smp_load_acquire(&client->token) != token)
		return NULL;
	return &client->config;
}

static bool is_user_address(u64 address)
{
	return address && address < TASK_SIZE_MAX;
}

static bool config_is_valid(const struct pku_delegate_config *config)
{
	return config->size == sizeof(*config) && !config->flags && !config->reserved &&
	       is_user_address(config->entry) && is_user_address(config->step_entry) &&
	       config->pointer_offset <= PKU_DELEGATE_REACH &&
	       IS_ALIGNED(config->pointer_offset, sizeof(u64)) &&
	       config->table_offset <= PKU_DELEGATE_REACH &&
	       config->table_size <= PKU_DELEGATE_REACH;
}

static int client_configure(struct client *client, struct pku_delegate_request __user *request)
{
	struct pku_delegate_config config;
	u64 token;

	if (copy_from_user(&config, &request->config, sizeof(config)))
		return -EFAULT;
	if (!config_is_valid(&config))
		return -EINVAL;
	if (client->token)
		return -EBUSY;

	token = TOKEN_MARK | FIELD_PREP(TOKEN_NONCE, get_random_u32()) | client->index;
	if (put_user(token, &request->token))
		return -EFAULT;
	client->config = config;
	/* The hook must not see the token before the configuration. */
	smp_store_release(&client->token, token);
	return 0;
}

static long device_ioctl(struct file *file, unsigned int command, unsigned long argument)
{
	struct client *client = file->private_data;
	int error;

	if (command != PKU_DELEGATE_CONFIGURE)
		return -ENOTTY;
	if (mutex_lock_killable(&client->lock))
		return -EINTR;
	error = client_configure(client, (void __user *)argument);
	mutex_unlock(&client->lock);
	return error;
}

static vm_fault_t pin_fault(struct vm_fault *fault)
{
	return VM_FAULT_SIGBUS;
}

static const struct vm_operations_struct pin_operations = {
	.fault = pin_fault,
};

/* A mapping has no contents. It holds the file, across fork and until exec or exit. */
static int device_mmap(struct file *file, struct vm_area_struct *vma)
{
	if (vma->vm_flags & VM_ACCESS_FLAGS || vma->vm_pgoff || vma_pages(vma) != 1)
		return -EINVAL;
	vma->vm_ops = &pin_operations;
	return 0;
}

static int device_open(struct inode *inode, struct file *file)
{
	struct client *client = kzalloc(sizeof(*client), GFP_KERNEL_ACCOUNT);
	int error;

	if (!client)
		return -ENOMEM;
	mutex_init(&client->lock);
	error = xa_alloc(&clients, &client->index, client, XA_LIMIT(0, TOKEN_INDEX), GFP_KERNEL);
	if (error) {
		kfree(client);
		return error;
	}
	file->private_data = client;
	return nonseekable_open(inode, file);
}

/* kfree_rcu() runs no code of this module, which may be unloaded as soon as this returns. */
static int device_release(struct inode *inode, struct file *file)
{
	struct client *client = file->private_data;

	xa_erase(&clients, client->index);
	kfree_rcu(client, rcu);
	return 0;
}

static const struct file_operations device_operations = {
	.owner = THIS_MODULE,
	.open = device_open,
	.release = device_release,
	.unlocked_ioctl = device_ioctl,
	.mmap = device_mmap,
};

/* Open to all: a configuration affects only the threads that arm themselves with it. */
static struct miscdevice device = {
	.minor = MISC_DYNAMIC_MINOR,
	.name = PKU_DELEGATE_NAME,
	.fops = &device_operations,
	.mode = 0666,
};

static int __init delegate_init(void)
{
	int error = delegate_hook();

	if (error)
		return error;
	error = misc_register(&device);
	if (error)
		delegate_unhook();
	return error;
}

static void __exit delegate_exit(void)
{
	misc_deregister(&device);
	delegate_unhook();
	xa_destroy(&clients);
}

module_init(delegate_init);
module_exit(delegate_exit);

MODULE_DESCRIPTION("Sends filtered syscalls to a monitor in the same process, with no signal");
MODULE_LICENSE("Dual MIT/GPL");
