#!/usr/bin/env bash
# One invented issue from its assessment to the week's report, as a pipeline's runner would drive it.
#
#   examples/run.sh [CONFIG]
#
# It works in a temporary directory. The review needs a CONFIG with an [intelligence.provider].
set -euo pipefail
examples=$(cd "$(dirname "$0")" && pwd)
binary=${PORTENT:-$examples/../target/release/portent}
config=()
[ $# = 0 ] || config=(--config "$(cd "$(dirname "$1")" && pwd)/$(basename "$1")")

work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
cd "$work"
export PORTENT_DATA_DIR=$work/.portent
unset PORTENT_BROKERS PORTENT_CONFIG

portent() {
  printf '\n$ portent %s\n' "$*"
  "$binary" "$@"
}

# send TYPE FIELDS: one event about the issue.
send() { echo "{\"type\":\"$1\",\"issueId\":\"7\",$2}" | "$binary" ingest --repo acme/shop -; }

mkdir shop
printf 'def total(items):\n    return sum(items) if items else -1\n' >shop/cart.py
git init -q && git add shop && git -c user.name=Example -c user.email=example@example.com commit -qm 'Add the cart'
portent graph scan --repo acme/shop
portent architecture build
"$binary" ingest "$examples/sample.jsonl" >/dev/null

echo && echo '# Assess and compose'
send work_item '"title":"total() gives -1 with no items","labels":["bug"],"body":"total() in shop/cart.py returns -1 for an empty cart. It should return 0."'
portent analyze 7
portent predict 7
portent compose 7 --template fast
run='"template":"fast","arm":"composed","files":["shop/cart.py"]'

echo && echo '# The first run fails'
send attempt_started '"persona":"small"'
send stage_result '"stage":"build","result":"success","model":"sonnet","durationMs":95000'
error='AssertionError: total([]) is None at tests/test_cart.py:12'
send stage_result '"stage":"test","result":"failure","model":"sonnet","error":"'"$error"'"'
advice=$(echo '{"type":"outcome","issueId":"7","persona":"small","result":"failure","stage":"test","costUsd":0.3,"iterations":4,"failureReasons":["'"$error"'"],'"$run"'}' |
  "$binary" ingest --repo acme/shop --json - | grep '"type":"retry_advice"')
echo "$advice"
persona=$(sed -E 's/.*"persona":"([^"]*)".*/\1/' <<<"$advice")

echo && echo "# The second run, by $persona as advised"
send attempt_started '"persona":"'"$persona"'"'
printf 'def total(items):\n    return sum(items)\n' >shop/cart.py
send stage_result '"stage":"build","result":"success","model":"sonnet","durationMs":80000'
send stage_result '"stage":"test","result":"success","model":"sonnet","fix":"Let sum() handle the empty cart"'
portent prevent 7 --stage test

echo && echo '# Review'
portent architecture validate
portent review adversarial --issue 7 ${config[@]+"${config[@]}"} || echo "The review exited with $?: a real runner would stop here."
portent review synthesize --issue 7

echo && echo '# Retrospective and report'
send outcome '"persona":"'"$persona"'","result":"success","costUsd":1.6,"iterations":2,"durationMs":240000,'"$run"
send issue_closed '"deleted":false'
portent inspect 7 --retrospective
portent report
