#!/usr/bin/env bash
# Gives the rig's Docker the images that compose.yaml names: images.sh FOLDER_OF_PROGRAMS
# Nothing can be pulled there. Kafka's and PostgreSQL's are stand-ins, which start the real
# servers from the variables that their makers' images document.
set -euo pipefail

checkout="$(realpath "$(dirname "$0")/../..")"
base="$RUNPRINT_TOOLS/host-bookworm/root.tar"
image_of() { sed -n "s|^ *image: \(.*$1:.*\)|\1|p" "$checkout/packaging/compose/compose.yaml"; }

docker import "$base" localhost/debian
mkdir context
for program in runprint runprint-agent; do
    strip -o "context/$program" "$1/$program"
done
for program in runprint runprint-agent; do
    DOCKER_BUILDKIT=1 docker build --quiet --file "$checkout/Containerfile" --target "$program" \
        --build-arg BASE=localhost/debian --build-arg PROGRAMS=prebuilt --tag "localhost/$program" context
done

# stand_in NAME USER PROGRAM...: an image of the folder NAME, with standard input as its start.
stand_in() {
    mkdir -p "$1"/{etc,tmp,usr/bin}
    ln -s usr/bin "$1/bin"
    chmod 1777 "$1/tmp"
    echo "$1:x:$2:$2::/tmp:/bin/sh" >"$1/etc/passwd"
    local programs=(/usr/bin/{bash,sh,env,sed,tr,locale})
    cp "${programs[@]}" "$1/usr/bin/"
    ldd "${programs[@]}" "${@:3}" | grep -v ':$' | grep -o '/[^ ]*' |
        sort --unique | xargs cp --dereference --parents --target-directory "$1"
    cat >"$1/start"
    tar --create --directory "$1" . |
        docker import --change "USER $2" --change 'CMD ["bash", "-e", "/start"]' \
            --change 'ENV PATH=/usr/bin:/opt/java/bin:/opt/postgres' - "$(image_of "$1")"
    rm -r "$1"
}

java="$(dirname "$(dirname "$(realpath "$(command -v java)")")")"
mkdir -p kafka/opt/java
install -d -o 1000 kafka/var/lib/kafka/data
# Debian's has links to files of packages that may not be installed.
(cd "$java" && find -L bin conf lib -type f -print0 | xargs -0 cp --parents --target-directory "$OLDPWD/kafka/opt/java")
cp -r "$RUNPRINT_TOOLS/kafka/libs" kafka/opt/
stand_in kafka 1000 "$java"/lib/{libzip.so,server/libjvm.so} <<'START'
for name in ${!KAFKA_@}; do
    echo "$(tr 'A-Z_' 'a-z.' <<<"${name#KAFKA_}")=${!name}"
done >/tmp/server.properties
java=(java -Xmx512m -XX:TieredStopAtLevel=1 -cp '/opt/libs/*')
"${java[@]}" kafka.tools.StorageTool format --ignore-formatted -c /tmp/server.properties -t "$CLUSTER_ID"
exec "${java[@]}" kafka.Kafka /tmp/server.properties
START

servers=(/usr/lib/postgresql/*)
server=${servers[-1]}
mkdir -p postgres/opt
cp -r --dereference --parents "$server" "${server/lib/share}" /usr/share/zoneinfo/UTC postgres
ln -s "$server/bin" postgres/opt/postgres
install -d -o 999 -m 700 postgres/var/{lib/postgresql/data,run/postgresql}
stand_in postgres 999 "$server"/bin/{initdb,pg_isready,postgres} <<'START'
export PGDATA=/var/lib/postgresql/data
if [[ ! -e $PGDATA/PG_VERSION ]]; then
    echo "$POSTGRES_PASSWORD" >/tmp/password
    initdb --username "$POSTGRES_USER" --pwfile /tmp/password --encoding UTF8
    echo 'host all all all scram-sha-256' >>"$PGDATA/pg_hba.conf"
    postgres --single postgres <<<"CREATE DATABASE $POSTGRES_USER"
fi
exec postgres -c 'listen_addresses=*'
START
