// SPDX-License-Identifier: Apache-2.0 OR GPL-2.0-only
// Fork, exec and exit: who belongs to which job and step.
#pragma once

#include "emit.h"

// Pids have 22 bits. Unique without fetch-and-add, which 5.10 lacks.
INLINE u64 fresh_id(u64 time, u32 tgid)
{
	return time << 22 | tgid;
}

SUBPROGRAM void describe(struct event *event, struct task_struct *task)
{
	struct task_struct *parent = READ(task, real_parent);
	struct pid *pid = READ(task, thread_pid);
	event->process.start = READ(task, start_boottime);
	event->process.cgroup = cgroup_id(cgroup_of(task));
	event->process.parent_tgid = READ(parent, tgid);
	event->process.pid = pid_at(pid, event->actor.pid_level);
	event->process.agent_pid = pid_at(pid, control_value(CONTROL_AGENT_PID_LEVEL));
	event->process.network = network_namespace(task);
	if (pid_level(task) > pid_level(parent))
		event->flags |= FLAG_OWN_PID_NAMESPACE;
}

// The first argument is the forking task, whoever CLONE_PARENT makes the parent.
SEC("tp_btf/sched_process_fork")
int on_fork(u64 *arguments)
{
	struct task_struct *child = (void *)arguments[1];
	u32 tgid = child->tgid;
	if ((u32)child->pid != tgid || !is_current())
		return 0;

	struct actor *parent = current_tag();
	if (!parent) {
		// The agent may have tagged the pid's last owner just as it exited.
		if (tag_of(tgid))
			bpf_map_delete_elem(&tags, &tgid);
		return 0;
	}
	struct unit *unit = live_unit(parent);
	if (!unit && parent->role >= ROLE_CONTAINER)
		return 0;

	struct event event;
	begin(&event, EVENT_FORK, parent);
	event.actor.tgid = tgid;
	event.actor.stamp = event.time = bpf_ktime_get_boot_ns();
	event.actor.traits &= ~(TRAIT_BEFORE_FIRST_EXEC | TRAIT_WRITER);
	event.actor.awaits_script = 0;
	if (parent->role == ROLE_ROOT) {
		event.actor.role = ROLE_MEMBER;
		event.actor.step = fresh_id(event.time, tgid);
		event.actor.traits = TRAIT_BEFORE_FIRST_EXEC;
	}
	bool is_tagged = add_tag(&event.actor);
	if (!unit)
		return 0;
	if (!is_tagged) {
		COUNT(unit->untracked);
		return 0;
	}
	event.process.parent_tgid = parent->tgid;
	event.process.previous_stamp = parent->stamp;
	event.process.pid = pid_at(READ(child, thread_pid), parent->pid_level);
	emit(&event);

	// CLONE_INTO_CGROUP places a child without moving it.
	struct task_struct *forker = (void *)arguments[0];
	if (child->cgroups != forker->cgroups && !in_scope(cgroup_of(child))) {
		event.kind = EVENT_LEFT_SCOPE;
		emit(&event);
	}
	return 0;
}

SUBPROGRAM void emit_path(const struct event *exec, struct task_struct *task, u16 kind)
{
	struct event *record = reserve(exec, PATH_NAMES * NAME_BYTES);
	if (!record)
		return;
	record->kind = kind;
	record->length = PATH_NAMES * NAME_BYTES;
	char *names = (char *)(record + 1);
	struct fs_struct *fs = READ(task, fs);
	struct dentry *directory = READ(fs, pwd.dentry);
	struct cgroup *cgroup = cgroup_of(task);
#pragma unroll
	for (int index = 0; index < PATH_NAMES; index++) {
		const void *name = kind == EVENT_CGROUP ? cgroup_name(cgroup) : dentry_name(directory);
		bpf_probe_read_kernel_str(names + index * NAME_BYTES, NAME_BYTES, name);
		directory = READ(directory, d_parent);
		cgroup = cgroup_parent(cgroup);
	}
	record->flags &= ~FLAG_URGENT;
	submit(record, PATH_NAMES * NAME_BYTES);
}

// Taken here because /proc loses the race against a 10 ms step, and because the new
// program has not yet had a chance to change it.
INLINE void emit_environment(struct event *exec, struct task_struct *task)
{
	struct mm_struct *mm = READ(task, mm);
	u64 start = READ(mm, env_start);
	u16 flags = exec->flags;
	exec->kind = EVENT_ENVIRONMENT;
	exec->flags = 0;
	bool whole = emit_user_memory(READER_EXEC, exec, start, READ(mm, env_end) - start);
	exec->kind = EVENT_EXEC;
	exec->flags = whole ? flags | FLAG_WHOLE_ENVIRONMENT : flags;
}

// Whether its working directory is an installed package's, which may have a scope: `@scope/name`.
SUBPROGRAM bool is_in_package(struct task_struct *task)
{
	struct fs_struct *fs = READ(task, fs);
	struct dentry *directory = READ(fs, pwd.dentry);
	struct dentry *parent = READ(directory, d_parent);
	char first = 0;
	bpf_probe_read_kernel(&first, 1, dentry_name(parent));
	if (first == '@')
		parent = READ(parent, d_parent);
	return known_as(dentry_name(parent)) == KNOWN_PACKAGES_FOLDER;
}

// Whether a process that no job owns by descent begins a job or a container with this exec.
SUBPROGRAM u16 opening(struct task_struct *task, u8 known, bool in_container, bool is_engines)
{
	struct task_struct *parent = READ(task, real_parent);
	struct cgroup *cgroup = cgroup_of(task);
	// What a job's container calls its programs is its own affair.
	bool is_worker = known == KNOWN_ROOT && !in_container && known_as(program_name(parent)) == KNOWN_ROOTS_PARENT;
	if (is_worker || settings.any_program_opens_job)
		return in_scope(cgroup) ? FLAG_OPENS_JOB : 0;
	// A runtime moves a container's entry into a cgroup of its own, and re-executes
	// itself on the way there.
	if (cgroup == cgroup_of(parent) || known == KNOWN_CONTAINER_RUNTIME)
		return 0;
	// An engine's helper that has lost its parent has not moved: init lives elsewhere.
	if (is_engines && !tag_of(READ(parent, tgid)) && pid_level(task) == pid_level(parent))
		return 0;
	return control_value(CONTROL_JOBS_OPEN) && in_scope(cgroup) ? FLAG_ENTERS_CONTAINER : 0;
}

SUBPROGRAM bool open_unit(struct event *event, struct task_struct *task)
{
	struct actor *actor = &event->actor;
	u64 id = fresh_id(event->time, actor->tgid);
	u32 tgid = actor->tgid;
	event->flags |= FLAG_RESERVED;
	if (event->flags & FLAG_ENTERS_CONTAINER && actor->unit)
		inherit_share(id, actor->unit);
	if (event->flags & FLAG_ENTERS_CONTAINER && actor->role == ROLE_HOST)
		bpf_map_update_elem(&bound_units, &id, &(u8){ 1 }, 0);
	actor->unit = id;
	actor->traits = 0;
	actor->step = settings.any_program_opens_job ? id : 0;
	if (event->flags & FLAG_ENTERS_CONTAINER) {
		actor->role = ROLE_CONTAINER;
		actor->pid_level = pid_level(READ(task, real_parent));
	} else {
		actor->role = settings.any_program_opens_job ? ROLE_MEMBER : ROLE_ROOT;
		actor->pid_level = pid_level(task);
		control_raise(CONTROL_JOBS_OPEN);
	}
	struct unit unit = {};
	return !bpf_map_update_elem(&units, &id, &unit, 0) && !bpf_map_update_elem(&tags, &tgid, actor, 0);
}

SUBPROGRAM void lose_opening(u64 id)
{
	bpf_map_delete_elem(&bound_units, &id);
	bpf_map_delete_elem(&units, &id);
	control_raise(CONTROL_OPENINGS_LOST);
}

SEC("tp_btf/sched_process_exec")
int on_exec(u64 *arguments)
{
	if (!is_current())
		return 0;
	struct task_struct *task = (void *)arguments[0];
	u32 tgid = task->tgid;
	struct actor *tag = tag_of(tgid);
	bool live = live_unit(tag);
	bool descendant = tag && tag->role <= ROLE_MEMBER;
	u64 unit = tag ? tag->unit : 0;
	bool in_container = unit && !descendant && bpf_map_lookup_elem(&bound_units, &unit);
	if (descendant && !live)
		return 0;

	// An opaque copy, so that reads through it are checked as a plain address.
	task = bpf_get_current_task();
	const void *name = program_name(task);
	u8 known = known_as(name);
	u16 opens = descendant ? 0 : opening(task, known, in_container, tag && live && tag->role == ROLE_SHARED);
	if (!opens && !live)
		return 0;
	// Each exec of an entry looks like a new container. One that is a job's keeps its unit, and
	// any other gets only so many, so that neither can fill the table.
	bool is_untied = tag && live && tag->role == ROLE_CONTAINER && !in_container;
	if (is_untied && opens & FLAG_ENTERS_CONTAINER && !may_open_untied_unit(unit))
		opens = 0;
	bool opens_unit = opens && !(in_container && live);

	struct actor before = { .tgid = tgid };
	if (tag && live)
		before = *tag;
	struct event event;
	begin(&event, EVENT_EXEC, &before);
	event.flags = opens ? opens | FLAG_URGENT : 0;
	event.process.previous_stamp = before.stamp;
	event.process.previous_unit = before.unit;
	event.actor.stamp = event.time = bpf_ktime_get_boot_ns();
	if (opens_unit && !open_unit(&event, task)) {
		lose_opening(event.actor.unit);
		return 0;
	}
	event.actor.traits &= TRAIT_DAEMON_CLIENT;
	u8 stem = stem_known_as(name);
	if (stem == KNOWN_PACKAGE_MANAGER)
		event.actor.traits |= TRAIT_PACKAGE_MANAGER;
	tag = tag_of(tgid);
	if (tag)
		*tag = event.actor;

	bool in_package = is_in_package(task);
	bool may_be_script = stem == KNOWN_SCRIPT_PROGRAM || before.traits & TRAIT_PACKAGE_MANAGER || in_package;
	if (opens || may_be_script || before.traits & TRAIT_BEFORE_FIRST_EXEC) {
		describe(&event, task);
		if (!(opens & FLAG_OPENS_JOB))
			emit_environment(&event, task);
		emit_path(&event, task, opens ? EVENT_CGROUP : EVENT_DIRECTORY);
		// A package's version may have to be read from this directory, while the process is in it.
		if (stem == KNOWN_SCRIPT_PROGRAM || (in_package && before.traits & TRAIT_PACKAGE_MANAGER))
			event.flags |= FLAG_URGENT;
	}
	if (!emit_with_name(&event, name) && opens_unit) {
		bpf_map_delete_elem(&tags, &tgid);
		lose_opening(event.actor.unit);
	}
	return 0;
}

SEC("tp_btf/sched_process_exit")
int on_exit(u64 *arguments)
{
	struct task_struct *task = (void *)arguments[0];
	u32 tgid = task->tgid;
	struct actor *tag = tag_of(tgid);
	// do_exit() lowers `live` before this tracepoint, so 0 means the last thread.
	if (!tag || task->signal->live.counter || !is_current())
		return 0;

	struct event event;
	begin(&event, EVENT_EXIT, tag);
	// Two last threads can both get here; only one deletes the tag.
	if (!remove_tag(&event.actor))
		return 0;
	struct unit *unit = live_unit(&event.actor);
	if (!unit) {
		if (event.actor.traits & TRAIT_DAEMON_CLIENT)
			emit(&event);
		return 0;
	}
	if (event.actor.role == ROLE_ROOT)
		event.flags = FLAG_URGENT | FLAG_RESERVED;
	emit(&event);
	// Set apart from the event, so that a job also ends when the ring is full.
	if (event.actor.role == ROLE_ROOT)
		unit->ended = 1;
	return 0;
}

// Socket hooks fire only below the cgroup where they are attached.
SEC("tp_btf/cgroup_attach_task")
int on_cgroup_move(u64 *arguments)
{
	struct cgroup *destination = (void *)arguments[0];
	struct task_struct *task = (void *)arguments[2];
	struct actor *tag = tag_of(task->tgid);
	if (!tag || !live_unit(tag) || destination->root->hierarchy_id || !is_current())
		return 0;
	if (in_scope(cgroup_of(task)))
		return 0;
	struct event event;
	begin(&event, EVENT_LEFT_SCOPE, tag);
	emit(&event);
	return 0;
}

INLINE void write_name(void *output, const void *name)
{
	char text[NAME_BYTES] = {};
	bpf_probe_read_kernel_str(text, sizeof(text), name);
	bpf_seq_write(output, text, sizeof(text));
}

struct iterator_meta {
	void *output;
};

// Lists the processes in scope. Unlike /proc it gives the kernel's own pids, by which
// tags are kept, even to an agent in a pid namespace.
SEC("iter/task")
int scan_tasks(u64 *context)
{
	void *output = ((struct iterator_meta *)context[0])->output;
	struct task_struct *task = (void *)context[1];
	u64 *agent_level = control_slot(CONTROL_AGENT_PID_LEVEL);
	if (!task || !agent_level)
		return 0;
	*agent_level = pid_level(bpf_get_current_task());
	struct cgroup *cgroup = cgroup_of(task);
	if (task->pid != task->tgid || !READ(task, mm) || !in_scope(cgroup))
		return 0;

	struct actor untagged = { .tgid = task->tgid };
	struct actor *tag = tag_of(untagged.tgid);
	struct event event;
	begin(&event, EVENT_TASK, &untagged);
	if (tag)
		event.actor = *tag;
	event.actor.pid_level = pid_level(task);
	event.length = (1 + PATH_NAMES) * NAME_BYTES;
	describe(&event, task);
	bpf_seq_write(output, &event, sizeof(event));
	write_name(output, program_name(task));
#pragma unroll
	for (int index = 0; index < PATH_NAMES; index++) {
		write_name(output, cgroup_name(cgroup));
		cgroup = cgroup_parent(cgroup);
	}
	return 0;
}
