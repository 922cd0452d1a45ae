# SPDX-License-Identifier: GPL-2.0-only OR MIT
obj-m := pku-user-delegate.o
pku-user-delegate-y := kmod/device.o kmod/hook.o
ccflags-y := -I$(src)/include -Werror
