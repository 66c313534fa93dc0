#!/usr/bin/env bash
# Checks the server and the manual's configuration in a real Helix, on the README's example. Needs `hx` and tmux.
# Usage: cli/editors/helix/check.sh FOLDER      The folder that holds playproof.
set -euo pipefail
PATH=$(cd "${1:?name the folder that holds playproof}" && pwd):$PATH
checkout=$(cd "$(dirname "$0")/../../.." && pwd)
scratch=$(mktemp -d)

terminal() { tmux -S "$scratch/tmux" -f /dev/null -u "$@"; }
trap 'terminal kill-server 2> /dev/null; rm -rf "$scratch"' EXIT

# Waits until the screen has the text, and prints the screen.
expect() {
  for _ in {1..150}; do
    if terminal capture-pane -p | grep -qF "$2"; then
      printf '%s:\n%s\n\n' "$1" "$(terminal capture-pane -p | cat -s)"
      return
    fi
    sleep 0.2
  done
  terminal capture-pane -p
  echo "Helix never showed the $1: $2" >&2
  exit 1
}

cp -R "$checkout/testdata/cluster" "$scratch/cluster"
mkdir "$scratch/helix"
# The manual's configuration, with its example of options switched on.
sed -n '/^```toml$/,/^```$/ { /^```/d; s/^# config = .*/config = { limit = "testk8-n3" }/; p; }' \
  "$checkout/docs/editors.md" > "$scratch/helix/languages.toml"

terminal new-session -d -x 150 -y 30 -c "$scratch/cluster" \
  env XDG_CONFIG_HOME="$scratch" XDG_CACHE_HOME="$scratch" hx roles/node/templates/join.yaml.j2:6:50
expect diagnostic 'is undefined for testk8-m1, which is outside --limit'
terminal send-keys Space k
expect hover 'reading from testk8-m1: undefined'
echo ok
