//! The system calls that the probes look at, by this architecture's numbers.

use libc::c_long;

use super::abi::{
    CALL_AT, CALL_CONNECT, CALL_EXEC, CALL_LINK, CALL_MOUNT, CALL_NUMBERS, CALL_OPEN,
    CALL_OPEN_HOW, CALL_OPEN_NAMELESS, CALL_OPEN_TREE, CALL_PROCESS_VM, CALL_PTRACE,
    CALL_READ_LINK, CALL_RENAME, CALL_SEND_MESSAGE, CALL_SOCKET, CALL_SYMLINK, CALL_TRUNCATE,
    CALL_UNLINK, CALL_WRITE, CALL_WRITE_PIECES,
};

/// A call, its numbers, and its numbers in a 32-bit x86 program.
type Call = (u8, &'static [c_long], &'static [usize]);

const COMMON: [Call; 19] = [
    (
        CALL_WRITE,
        &[libc::SYS_write, libc::SYS_pwrite64, libc::SYS_sendto],
        &[],
    ),
    (CALL_WRITE_PIECES, &[libc::SYS_writev], &[]),
    (CALL_SEND_MESSAGE, &[libc::SYS_sendmsg], &[]),
    (CALL_SOCKET, &[libc::SYS_socket], &[]),
    (CALL_CONNECT, &[libc::SYS_connect], &[]),
    (CALL_OPEN | CALL_AT, &[libc::SYS_openat], &[295]),
    (CALL_OPEN_HOW | CALL_AT, &[libc::SYS_openat2], &[437]),
    (
        CALL_OPEN_NAMELESS,
        &[libc::SYS_memfd_create, libc::SYS_open_by_handle_at],
        &[356, 342],
    ),
    (
        CALL_RENAME | CALL_AT,
        &[RENAMEAT, libc::SYS_renameat2],
        &[302, 353],
    ),
    (CALL_LINK | CALL_AT, &[libc::SYS_linkat], &[303]),
    (CALL_SYMLINK | CALL_AT, &[libc::SYS_symlinkat], &[304]),
    (CALL_UNLINK | CALL_AT, &[libc::SYS_unlinkat], &[301]),
    (CALL_TRUNCATE, &[libc::SYS_truncate], &[92, 193]),
    (CALL_MOUNT, &[libc::SYS_mount], &[21]),
    (CALL_OPEN_TREE | CALL_AT, &[libc::SYS_open_tree], &[428]),
    (CALL_READ_LINK | CALL_AT, &[libc::SYS_readlinkat], &[305]),
    (
        CALL_EXEC,
        &[libc::SYS_execve, libc::SYS_execveat],
        &[11, 358],
    ),
    (CALL_PTRACE, &[libc::SYS_ptrace], &[26]),
    (
        CALL_PROCESS_VM,
        &[libc::SYS_process_vm_readv, libc::SYS_process_vm_writev],
        &[347, 348],
    ),
];

/// The libc crate lacks it on arm64.
const RENAMEAT: c_long = if cfg!(target_arch = "x86_64") {
    264
} else {
    38
};

#[cfg(target_arch = "x86_64")]
const OLDER: [Call; 6] = [
    (CALL_OPEN, &[libc::SYS_open, libc::SYS_creat], &[5, 8]),
    (CALL_RENAME, &[libc::SYS_rename], &[38]),
    (CALL_LINK, &[libc::SYS_link], &[9]),
    (CALL_SYMLINK, &[libc::SYS_symlink], &[83]),
    (CALL_UNLINK, &[libc::SYS_unlink], &[10]),
    (CALL_READ_LINK, &[libc::SYS_readlink], &[85]),
];
#[cfg(not(target_arch = "x86_64"))]
const OLDER: [Call; 0] = [];

pub fn table() -> [u8; 2 * CALL_NUMBERS] {
    let mut table = [0; 2 * CALL_NUMBERS];
    for (call, numbers, narrow) in COMMON.into_iter().chain(OLDER) {
        let own = numbers.iter().filter_map(|it| usize::try_from(*it).ok());
        let narrow = narrow.iter().filter(|_| cfg!(target_arch = "x86_64"));
        for place in own.chain(narrow.map(|number| CALL_NUMBERS + number)) {
            table[place] = call;
        }
    }
    table
}
