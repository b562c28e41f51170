// SPDX-License-Identifier: Apache-2.0 OR GPL-2.0-only
// The few BPF definitions that the probes need, so that building takes clang alone.
#pragma once

typedef unsigned char u8;
typedef unsigned short u16;
typedef unsigned int u32;
typedef unsigned long long u64;
typedef long long s64;
typedef _Bool bool;

#define NULL ((void *)0)
#define SEC(name) __attribute__((section(name), used))
#define INLINE static inline __attribute__((always_inline))
#define SUBPROGRAM static __attribute__((noinline))
// Verified once, and not again at each call. It takes only numbers.
#define GLOBAL_SUBPROGRAM __attribute__((noinline))
#define MAP_NUMBER(name, value) int(*name)[value]
#define MAP_TYPE(name, type) typeof(type) *name
#define ntohs __builtin_bswap16
#define ntohl __builtin_bswap32
#define COUNT(counter) __sync_fetch_and_add(&(counter), 1)

#define HAS_FIELD(field) __builtin_preserve_field_info(field, 2)
#define ADDRESS(pointer, field) __builtin_preserve_access_index(&(pointer)->field)
// Reads one field of a kernel struct, wherever this kernel keeps it. Zero if that fails.
#define READ(pointer, field) LOAD(ADDRESS(pointer, field))
#define CONTAINER_OF(pointer, type, field) ((type *)((u64)(pointer) - __builtin_preserve_field_info(((type *)0)->field, 0)))

// Clang turns `!a && !b` into `a | b`, which the verifier forbids for pointers.
#define NEITHER(one, other)                                                    \
	({                                                                     \
		u64 none_ = !(one);                                            \
		asm volatile("" : "+r"(none_));                                \
		none_ && !(other);                                             \
	})

// `length` for 1..=limit, a power of two. Verifiers up to 6.1 lose the lower bound of
// a plain comparison, and then refuse the size as possibly zero.
#define PROVEN_LENGTH(length, limit)                                           \
	({                                                                     \
		u64 less_ = (u64)(length) - 1;                                 \
		asm volatile("" : "+r"(less_));                                \
		(less_ & ((limit) - 1)) + 1;                                   \
	})

// No helper has this number.
enum { CAST_PLACEHOLDER = 0x7ca57ca5 };
enum { MAP_HASH = 1, MAP_ARRAY = 2, MAP_PERCPU_ARRAY = 6, MAP_LRU_HASH = 9, MAP_SK_STORAGE = 24, MAP_RINGBUF = 27 };
enum { F_NO_PREALLOC = 1, F_CLONE = 1 << 9 };
enum { STORAGE_CREATE = 1 };
enum { UPDATE_IF_ABSENT = 1 };
enum { RING_NO_WAKEUP = 1, RING_FORCE_WAKEUP = 2 };
enum { RING_UNREAD, RING_SIZE, RING_READ_POSITION, RING_WRITE_POSITION };

enum { EPERM = 1, ENOENT = 2, EACCES = 13, ENOTDIR = 20 };
enum { AF_UNIX = 1, AF_INET = 2, AF_INET6 = 10, AF_KEY = 15, AF_NETLINK = 16, AF_PACKET = 17, AF_ALG = 38 };
enum { SOCK_STREAM = 1, SOCK_DGRAM = 2, SOCK_RAW = 3, SOCK_PACKET = 10 };
enum { IPPROTO_TCP = 6, IPPROTO_UDP = 17, IPPROTO_UDPLITE = 136 };

// The program contexts of include/uapi/linux/bpf.h, up to the last field that we use.
struct bpf_sock {
	u32 bound_dev_if, family, type, protocol, mark, priority;
	u32 src_ip4, src_ip6[4], src_port;
	u32 dst_port, dst_ip4, dst_ip6[4];
};

struct bpf_sock_addr {
	u32 user_family, user_ip4, user_ip6[4], user_port;
	u32 family, type, protocol;
	u32 msg_src_ip4, msg_src_ip6[4];
	struct bpf_sock *sk;
};

struct __sk_buff {
	u32 len;
	u32 before_protocol[3];
	u32 protocol;
	u32 before_ifindex[5];
	u32 ifindex;
	u32 before_data[8];
	u32 data, data_end;
	u32 before_sk[21];
	struct bpf_sock *sk;
};

struct bpf_tcp_sock {
	u32 unused[20];
	u64 bytes_received;
};

static void *(*const bpf_map_lookup_elem)(void *map, const void *key) = (void *)1;
static long (*const bpf_map_update_elem)(void *map, const void *key, const void *value, u64 flags) = (void *)2;
static long (*const bpf_map_delete_elem)(void *map, const void *key) = (void *)3;
static u64 (*const bpf_get_current_pid_tgid)(void) = (void *)14;
static long (*const bpf_skb_load_bytes)(const void *skb, u32 offset, void *to, u32 length) = (void *)26;
static struct task_struct *(*const bpf_get_current_task)(void) = (void *)35;
static u64 (*const bpf_get_socket_cookie)(void *context) = (void *)46;
static struct bpf_sock *(*const bpf_sk_fullsock)(struct bpf_sock *sk) = (void *)95;
static struct bpf_tcp_sock *(*const bpf_tcp_sock)(struct bpf_sock *sk) = (void *)96;
static void *(*const bpf_sk_storage_get)(void *map, void *sk, void *value, u64 flags) = (void *)107;
static long (*const bpf_probe_read_user)(void *to, u32 size, const void *from) = (void *)112;
static long (*const bpf_probe_read_kernel)(void *to, u32 size, const void *from) = (void *)113;
static long (*const bpf_probe_read_user_str)(void *to, u32 size, const void *from) = (void *)114;
static long (*const bpf_probe_read_kernel_str)(void *to, u32 size, const void *from) = (void *)115;
static u64 (*const bpf_ktime_get_boot_ns)(void) = (void *)125;
static long (*const bpf_seq_write)(void *seq, const void *data, u32 length) = (void *)127;
static void *(*const bpf_ringbuf_reserve)(void *ring, u64 size, u64 flags) = (void *)131;
static void (*const bpf_ringbuf_submit)(void *data, u64 flags) = (void *)132;
static void (*const bpf_ringbuf_discard)(void *data, u64 flags) = (void *)133;
static u64 (*const bpf_ringbuf_query)(void *ring, u64 flags) = (void *)134;

// LOAD reads at most eight bytes of the kernel's memory.
#ifdef DIRECT_READS
// Since 6.2, bpf_rdonly_cast() makes any address one that a plain instruction may read, at a tenth
// of a helper's cost. It is called by an id of the kernel's, which the loader puts in this place.
static void *(*const bpf_rdonly_cast)(const void *address, u32 type) = (void *)CAST_PLACEHOLDER;
// Any struct that starts with a 64-bit number will do.
struct timespec64 { s64 tv_sec; } __attribute__((preserve_access_index));
#define LOAD(address)                                                          \
	(*(volatile typeof(*(address)) *)bpf_rdonly_cast(address, __builtin_btf_type_id(*(struct timespec64 *)0, 1)))
#else
#define LOAD(address)                                                          \
	({                                                                     \
		typeof(*(address)) value_;                                     \
		bpf_probe_read_kernel(&value_, sizeof(value_), address);       \
		value_;                                                        \
	})
#endif
