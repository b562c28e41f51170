// Spreads a resolver's address over two servers as sockets connect and send, and hides that from
// them, as Cilium's socket load balancer does.
#define SEC(name) __attribute__((section(name), used))
#define ADDRESS(last) __builtin_bswap32(198u << 24 | 51 << 16 | 100 << 8 | (last))

struct address {
	unsigned family, ipv4, ipv6[4], port;
};

static unsigned (*const random_number)(void) = (void *)7;

static __attribute__((always_inline)) int to_server(struct address *address)
{
	if (address->ipv4 == ADDRESS(53) && address->port == __builtin_bswap16(53))
		address->ipv4 = random_number() & 1 ? ADDRESS(56) : ADDRESS(57);
	return 1;
}

static __attribute__((always_inline)) int from_server(struct address *address)
{
	if (address->ipv4 == ADDRESS(56) || address->ipv4 == ADDRESS(57))
		address->ipv4 = ADDRESS(53);
	return 1;
}

SEC("cgroup/connect4") int on_connect(struct address *address) { return to_server(address); }
SEC("cgroup/sendmsg4") int on_send(struct address *address) { return to_server(address); }
SEC("cgroup/recvmsg4") int on_receive(struct address *address) { return from_server(address); }
SEC("cgroup/getpeername4") int on_peer(struct address *address) { return from_server(address); }

char LICENSE[] SEC("license") = "GPL";
