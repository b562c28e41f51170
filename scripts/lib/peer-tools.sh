# shellcheck shell=bash
# The group `peer`: Tracee, and the emulated machine that it needs for its kprobes. Sourced by
# install-tools.sh.

readonly TRACEE=github.com/aquasecurity/tracee TRACEE_VERSION=0.24.1
# The module proxy has no version of these two from the day of that release.
readonly TRACEE_COMMON=v0.0.0-20251208215525-5f898efde860 TRACEE_TYPES=v0.0.0-20251205142631-7dc44bdb801c

packages_peer() {
    packages_oldest_kernel
    packages_python
    want libelf-dev test -f /usr/include/libelf.h
    want libzstd-dev test -f /usr/include/zstd.h
}

install_peer() {
    install_guest_programs amd64
    install_kernel 6.12 trixie amd64
    install_go
    install_once tracee "$TRACEE_VERSION" "Tracee $TRACEE_VERSION, built with Go," build_tracee
}

build_tracee() (
    mkdir -p "$1"
    cd "$1" || exit
    export GOTOOLCHAIN=local CC=cc CGO_ENABLED=1
    export CGO_CFLAGS="-O2 -I$1/.libbpf/usr/include"
    export CGO_LDFLAGS="$1/.libbpf/usr/lib/x86_64-linux-gnu/libbpf.a -lelf -lz -lzstd"
    # That libbpf was built against a newer C library than Debian 12's.
    for name in sscanf fscanf strtoull; do CGO_LDFLAGS+=" -Wl,--defsym=__isoc23_$name=$name"; done
    unpack_debian trixie amd64 "$1/.libbpf" libbpf-dev linux-libc-dev
    go_in "$1" mod download "$TRACEE@v$TRACEE_VERSION"
    cd "$1/.go/pkg/mod/$TRACEE@v$TRACEE_VERSION" || exit
    chmod -R u+w .
    # Its gRPC server, which the benchmark does not start, needs a module that is not published.
    rm pkg/server/grpc/*
    cat >pkg/server/grpc/absent.go <<'END'
package grpc
type Server struct{}
func New(string, string) *Server { return nil }
func (*Server) Start(...any) {}
END
    go_in "$1" mod edit -droprequire "$TRACEE/api" -dropreplace "$TRACEE/api" -dropreplace "$TRACEE/common" \
        -require "$TRACEE/common@$TRACEE_COMMON" -require "$TRACEE/types@$TRACEE_TYPES"
    mkdir -p dist/btfhub && touch dist/btfhub/none
    quietly clang -target bpf -mcpu=v2 -O2 -g -D__TARGET_ARCH_x86 -D__BPF_TRACING__ -DCORE -DCOMMON_BUILD \
        "-I$1/.libbpf/usr/include" -Ipkg/ebpf/c -c pkg/ebpf/c/tracee.bpf.c -o dist/tracee.bpf.o
    go_in "$1" build -mod=mod -tags core,ebpf,netgo,osusergo -ldflags '-s -extldflags -static' \
        -o "$1/tracee" ./cmd/tracee-ebpf
    rm -r "$1/.go" "$1/.libbpf"
)
