# The two images. Each holds one program, its libraries and the public certificate authorities.
#
#   podman build --target runprint --tag registry.example.org/runprint:0.1.0 .
#   podman build --target runprint-agent --tag registry.example.org/runprint-agent:0.1.0 .

# Debian with Rust 1.95 or later.
ARG BASE=rust:1.95-bookworm
# With `prebuilt`, the context is a folder that holds both programs, and BASE needs no Rust.
ARG PROGRAMS=compiled

FROM ${BASE} AS compiled
RUN apt-get update && apt-get install --yes --no-install-recommends clang libcurl4-openssl-dev libssl-dev zlib1g-dev
WORKDIR /source
COPY . .
# It makes the agent static, which lets the job hook run inside any runner's image.
RUN packaging/build-programs.sh /programs --release && strip /programs/*

FROM ${BASE} AS prebuilt
COPY runprint runprint-agent /programs/

# Buildah 1.28 picks the stages to build before it reads the default above.
FROM ${PROGRAMS:-compiled} AS roots
RUN set -e; for program in runprint runprint-agent; do \
        root="/roots/$program"; \
        install -D "/programs/$program" "$root/usr/bin/$program"; \
        for file in /etc/ssl/certs/ca-certificates.crt $(ldd "/programs/$program" | grep -o '/[^ ]*'); do \
            cp --dereference --parents "$file" "$root"; \
        done; \
        install -d -m 1777 "$root/tmp"; \
        echo 'runprint:x:65532:65532::/var/lib/runprint:/sbin/nologin' >"$root/etc/passwd"; \
    done; \
    mkdir /empty

FROM scratch AS runprint-agent
COPY --from=roots /roots/runprint-agent /
ENV PATH=/usr/bin
# Enough for the job hook. Recording needs root and capabilities, which the chart gives it.
USER 65532:65532
ENTRYPOINT ["/usr/bin/runprint-agent"]

FROM scratch AS runprint
COPY --from=roots /roots/runprint /
COPY --from=roots --chown=65532:65532 /empty /var/lib/runprint
ENV PATH=/usr/bin
USER 65532:65532
WORKDIR /var/lib/runprint
ENTRYPOINT ["/usr/bin/runprint"]
