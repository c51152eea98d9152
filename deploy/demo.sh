#!/bin/sh
# Takes a small Go project through Assay, in a temporary folder. Usage: demo.sh PATH-TO-ASSAY
set -eu

bin=$(cd "$(dirname "$1")" && pwd)
work=$(mktemp -d)
PATH=$bin:$PATH
export XDG_STATE_HOME="$work/state" GIT_CONFIG_GLOBAL=/dev/null
export GIT_AUTHOR_NAME=Demo GIT_AUTHOR_EMAIL=demo@example.com GIT_COMMITTER_NAME=Demo GIT_COMMITTER_EMAIL=demo@example.com
unset ASSAY_HUB ASSAY_TOKEN

step() { printf '\n== %s\n' "$*"; }
# expect STATUS COMMAND... shows and runs a command, and stops the demo if it ends otherwise.
expect() {
	want=$1 && shift
	printf '$ %s\n' "$*"
	got=0 && "$@" || got=$?
	[ "$got" = "$want" ] || { echo "The demo expected exit $want, and got $got." >&2 && exit 1; }
}
# change NAME starts a branch from the remote's main.
change() { git fetch -q && git switch -q -c "$1" origin/main; }
commit() { git add -A && git commit -q -m "$1"; }
# waits_until STATE ID
waits_until() {
	until assay status "$2" --json | grep -q "^  \"state\": \"$1\""; do
		assay status "$2" >/dev/null && sleep 0.2 || exit 1
	done
}

step "Start a hub, NATS, PostgreSQL and a worker"
echo '$ assay up'
assay up --listen 127.0.0.1:0 >"$work/up.log" 2>&1 &
up=$!
trap 'kill $up 2>/dev/null; wait; chmod -R u+rwX "$work"; rm -rf "$work"' EXIT
trap 'exit 130' INT TERM
until grep -qs ready "$work/up.log"; do
	kill -0 $up 2>/dev/null || { cat "$work/up.log" >&2 && exit 1; }
	sleep 0.1
done
head -n 1 "$work/up.log"

step "A small shop, and its first contract"
git init -q -b main "$work/shop" && cd "$work/shop"
mkdir price
printf 'module example.com/shop\n\ngo 1.22\n' >go.mod
cat >price/price.go <<'GO'
package price

// Total is the price of some items, in cents.
func Total(cents, count int) int { return cents * count }
GO
cat >price/price_test.go <<'GO'
package price

import "testing"

func TestTotal(t *testing.T) {
	if got := Total(250, 4); got != 1000 {
		t.Errorf("got %d, want 1000", got)
	}
}
GO
commit "Start the shop"
git clone -q --bare . ../shop.git && git remote add origin ../shop.git
expect 0 assay repo add shop ../shop.git
echo "The first run compiles Go's standard library, which can take a minute."
expect 0 assay init
commit "Add the contract"
expect 0 assay submit
expect 0 assay approve 1
expect 0 assay status 1 --wait

step "A good change lands"
change tax
cat >price/tax.go <<'GO'
package price

// WithTax adds a fifth.
func WithTax(cents int) int { return cents + cents/5 }
GO
commit "Add tax"
expect 0 assay submit --wait

step "A change that fails its own tests is rejected"
change discount
sed 's/cents \* count/cents * (count - 1)/' price/price.go >edited && mv edited price/price.go
commit "Give one item away"
expect 1 assay submit --wait

step "Two changes pass alone and break together: one renames Total, and the other calls it"
expect 0 assay queue pause
change rename
for file in price/price.go price/price_test.go; do sed 's/Total/Sum/g' $file >edited && mv edited $file; done
commit "Rename Total to Sum"
expect 0 assay submit
waits_until queued 4
change cart
mkdir cart && cat >cart/cart_test.go <<'GO'
package cart

import (
	"testing"

	"example.com/shop/price"
)

func TestEmptyCartIsFree(t *testing.T) {
	if price.Total(250, 0) != 0 {
		t.Error("an empty cart has a price")
	}
}
GO
commit "Test the empty cart"
expect 0 assay submit
waits_until queued 5
expect 0 assay queue resume
expect 0 assay status 4 --wait
expect 1 assay status 5 --wait

step "Check the proof"
cd "$work"
expect 0 assay evidence export 4 --out proof
for bundle in proof/*.sigstore.json; do
	expect 0 assay evidence verify "$bundle" --key "${bundle%.sigstore.json}.pem"
done
expect 0 assay audit --repo shop

step "Now your own repository"
cat <<TEXT
  export PATH="$bin:\$PATH"
  assay up                     # leave it running, and in another terminal, in your clone:
  assay init                   # writes .assay/contract.yaml, and tries it
  git add .assay && git commit -m "Add the contract"
  assay repo add               # registers the clone's origin
  assay submit --approve --wait
  assay submit --wait          # for each change from then on
TEXT

step "See it in the dashboard"
assay dashboard
if [ -t 0 ]; then
	echo "That link signs you in. Press Enter to stop the demo's hub."
	read -r _ || true
else
	echo "The demo's hub stops now. In a terminal it stays up, and that link signs you in."
fi
