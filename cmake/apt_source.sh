#!/bin/sh
# Usage: apt_source.sh PACKAGE STATE TARGET
# Unpacks the distribution's source package, with its patches, in a folder below TARGET, and prints its version.
# apt checks the signatures. Its lists are kept in STATE, so this needs no root and leaves the system as it is.
set -eu
package=$1 state=$2 target=$3

private() {
  program=$1
  shift
  "$program" -o Dir::Etc::SourceList=/dev/null -o Dir::Etc::SourceParts="$state/sources" \
    -o Dir::State::Lists="$state/lists" -o Dir::Cache="$state" "$@"
}

# Debian strips generated files from its sources. Their generators are pointed at a private copy of Unicode's data.
generate_re2_tables() {
  private apt-get download -qq unicode-data
  dpkg-deb --extract unicode-data_*.deb data
  sed -i 's|"/usr/share/unicode"|"data/usr/share/unicode"|; s|^from six.moves ||' re2/unicode.py
  make REBUILD_TABLES=1 re2/perl_groups.cc re2/unicode_casefold.cc re2/unicode_groups.cc
}

if [ ! -e "$state/ready" ]; then
  mkdir -p "$state/sources" "$state/lists/partial"
  # The system's own entries, each with its key, extended to sources.
  for file in /etc/apt/sources.list /etc/apt/sources.list.d/*.list /etc/apt/sources.list.d/*.sources; do
    [ ! -f "$file" ] || sed -E '/^deb /{p; s/^deb/deb-src/}; s/^Types:.*/Types: deb deb-src/' "$file" \
      >"$state/sources/${file##*/}"
  done
  # A third party's entry may have no sources, which fails the update but does no harm.
  private apt-get update -qq >&2 || true
fi

mkdir -p "$target"
cd "$target"
# From the newest down, because a mirror may list an update before it has the files.
for version in $(private apt-cache madison "$package" | awk '/Sources$/ { print $3 }' | sort -urV); do
  if private apt-get source -qq --only-source "$package=$version" >&2; then
    [ "$package" != re2 ] || (cd re2-*/ && generate_re2_tables) >&2
    find . -maxdepth 1 -type f -delete
    touch "$state/ready"
    echo "$version"
    exit
  fi
done
exit 1
