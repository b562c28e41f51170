// The agent's hooks with nothing in them: what any sensor on these hooks must cost.
#define HOOK(place, name, result) __attribute__((section(place), used)) int name(void) { return result; }

HOOK("tp_btf/sched_process_fork", sched_process_fork, 0)
HOOK("tp_btf/sched_process_exec", sched_process_exec, 0)
HOOK("tp_btf/sched_process_exit", sched_process_exit, 0)
HOOK("tp_btf/sys_exit", sys_exit, 0)
// The second only where the kernel lacks the first.
HOOK("tp_btf/sock_send_length", sock_send_length, 0)
HOOK("tp_btf/net_dev_queue", net_dev_queue, 0)
HOOK("cgroup/sock_create", sock_create, 1)
HOOK("cgroup/connect4", connect4, 1)
HOOK("cgroup/sendmsg4", sendmsg4, 1)
HOOK("cgroup_skb/egress", egress, 1)
HOOK("cgroup_skb/ingress", ingress, 1)

__attribute__((section("license"), used)) char LICENSE[] = "GPL";
