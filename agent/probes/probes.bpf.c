// SPDX-License-Identifier: Apache-2.0 OR GPL-2.0-only
// The probes only observe: every hook lets its operation through.
#include "packets.h"
#include "process.h"
#include "syscalls.h"

// The kernel lends probe_read and its like only to GPL-compatible programs.
char LICENSE[] SEC("license") = "GPL";
