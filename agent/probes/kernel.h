// SPDX-License-Identifier: Apache-2.0 OR GPL-2.0-only
// The kernel's structs, with only the fields that we read. The loader finds each field's
// offset in the running kernel's BTF, so one object serves every version and architecture.
#pragma once

#include "abi.h"

#pragma clang attribute push(__attribute__((preserve_access_index)), apply_to = record)
typedef struct { int counter; } atomic_t;
struct qstr { const unsigned char *name; };
struct dentry { struct dentry *d_parent; struct qstr d_name; };
struct vfsmount { struct dentry *mnt_root; };
struct mount { struct mount *mnt_parent; struct dentry *mnt_mountpoint; struct vfsmount mnt; };
struct path { struct vfsmount *mnt; struct dentry *dentry; };
struct super_block { unsigned long s_magic; };
struct inode { unsigned short i_mode; unsigned long i_ino; u32 i_generation; struct super_block *i_sb; };
struct file { u32 f_mode; struct path f_path; struct inode *f_inode; void *private_data; };
struct fdtable { unsigned int max_fds; struct file **fd; };
struct files_struct { struct fdtable *fdt; };
struct fs_struct { struct path pwd; };
struct mm_struct { struct file *exe_file; unsigned long arg_start, arg_end, env_start, env_end; };
struct xarray { void *xa_head; };
struct xa_node { unsigned char shift; void *slots[1]; };
struct idr { struct xarray idr_rt; };
struct pid_namespace { struct idr idr; };
struct upid { int nr; struct pid_namespace *ns; };
struct hlist_node { struct hlist_node *next; };
struct hlist_head { struct hlist_node *first; };
struct pid { unsigned int level; struct hlist_head tasks[1]; struct upid numbers[1]; };
struct proc_inode { struct pid *pid; struct inode vfs_inode; };
struct signal_struct { atomic_t live; };
struct ns_common { unsigned int inum; };
struct user_namespace { struct ns_common ns; };
struct net { struct ns_common ns; struct user_namespace *user_ns; };
struct nsproxy { struct net *net_ns; };
struct kernfs_node { const char *name; u64 id; };
struct cgroup_subsys_state { struct cgroup_subsys_state *parent; };
struct cgroup_root { int hierarchy_id; };
struct cgroup { struct cgroup_subsys_state self; struct kernfs_node *kn; struct cgroup_root *root; };
struct css_set { struct cgroup *dfl_cgrp; };
struct task_struct {
	int pid, tgid;
	u64 start_boottime;
	struct task_struct *real_parent, *group_leader;
	struct mm_struct *mm;
	struct pid *thread_pid;
	struct hlist_node pid_links[1];
	struct signal_struct *signal;
	struct nsproxy *nsproxy;
	struct css_set *cgroups;
	struct fs_struct *fs;
	struct files_struct *files;
};
struct sock_common { unsigned short skc_family; };
struct sock { struct sock_common __sk_common; struct pid *sk_peer_pid; };
struct socket { struct sock *sk; };
struct unix_sock { struct path path; struct sock *peer; };
struct sk_buff { struct sock *sk; };
struct io_cmd_data { void *file; };
struct io_kiocb { struct io_cmd_data cmd; u8 opcode; };
struct trace_event_raw_io_uring_submit_sqe { void *req; };
struct pt_regs___x86 { unsigned long bx, cx, dx, si, di, r10, orig_ax; u16 cs; };
struct pt_regs___arm64 { u64 regs[31], pstate; u64 orig_x0; int syscallno; };
#pragma clang attribute pop

// The loader's settings. See `ProbeSettings` in src/kernel/abi.rs.
const volatile struct settings settings;
// An `enum call` for each number, or 0.
const volatile u8 calls[2 * CALL_NUMBERS];

INLINE struct upid *upid_at(struct pid *pid, u32 level)
{
	const u32 upid_size = 16;
	return (void *)ADDRESS(pid, numbers) + level * upid_size;
}

// The pid in the namespace at `level`, or 0 if the process is not that deep.
INLINE u32 pid_at(struct pid *pid, u32 level)
{
	struct upid *upid = upid_at(pid, level);
	return level > READ(pid, level) ? 0 : READ(upid, nr);
}

INLINE u32 pid_level(struct task_struct *task)
{
	struct pid *pid = READ(task, thread_pid);
	return READ(pid, level);
}

INLINE u32 network_namespace(struct task_struct *task)
{
	struct nsproxy *namespaces = READ(task, nsproxy);
	struct net *net = READ(namespaces, net_ns);
	return READ(net, ns.inum);
}

INLINE u32 network_owner(struct task_struct *task)
{
	struct nsproxy *namespaces = READ(task, nsproxy);
	struct net *net = READ(namespaces, net_ns);
	struct user_namespace *owner = READ(net, user_ns);
	return READ(owner, ns.inum);
}

INLINE const void *dentry_name(struct dentry *dentry)
{
	return READ(dentry, d_name.name);
}

INLINE const void *file_name(struct file *file)
{
	return dentry_name(READ(file, f_path.dentry));
}

// The file that it executes: unlike `comm`, a process cannot simply set this.
INLINE const void *program_name(struct task_struct *task)
{
	struct mm_struct *mm = READ(task, mm);
	return file_name(READ(mm, exe_file));
}

INLINE struct cgroup *cgroup_of(struct task_struct *task)
{
	struct css_set *set = READ(task, cgroups);
	return READ(set, dfl_cgrp);
}

INLINE struct cgroup *cgroup_parent(struct cgroup *cgroup)
{
	// `self` is a cgroup's first member.
	return (struct cgroup *)READ(cgroup, self.parent);
}

INLINE u64 cgroup_id(struct cgroup *cgroup)
{
	struct kernfs_node *node = READ(cgroup, kn);
	return READ(node, id);
}

INLINE const void *cgroup_name(struct cgroup *cgroup)
{
	struct kernfs_node *node = READ(cgroup, kn);
	return READ(node, name);
}

SUBPROGRAM bool in_scope(struct cgroup *cgroup)
{
	for (int depth = 0; depth < MAX_CGROUP_DEPTH && cgroup; depth++) {
		if (cgroup_id(cgroup) == settings.scope)
			return 1;
		cgroup = cgroup_parent(cgroup);
	}
	return 0;
}

SUBPROGRAM struct file *open_file(u64 fd)
{
	struct task_struct *task = bpf_get_current_task();
	struct files_struct *files = READ(task, files);
	struct fdtable *table = READ(files, fdt);
	return (u32)fd < READ(table, max_fds) ? LOAD(READ(table, fd) + (u32)fd) : NULL;
}

INLINE struct sock *socket_of(struct file *file)
{
	const u16 type_bits = 0170000, is_socket = 0140000;
	struct inode *inode = READ(file, f_inode);
	if ((READ(inode, i_mode) & type_bits) != is_socket)
		return NULL;
	struct socket *socket = READ(file, private_data);
	return READ(socket, sk);
}
