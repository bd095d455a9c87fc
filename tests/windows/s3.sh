# shellcheck shell=bash
# The S3 server of the Windows tests, for .ci/windows and the Windows workflow.

# Starts SeaweedFS's program $1 on loopback in the new folder $2, with a bucket `private`.
start_s3() {
  local weed=$1 dir=$2 service port=$((30000 + $$ % 200 * 10)) ports=() try
  export TEST_S3_URL=http://127.0.0.1:$port TEST_S3_KEY_ID=TESTWRITERKEYID TEST_S3_SECRET=test/writer+secret
  for service in s3 master volume filer; do
    ports+=("-$service.port=$port" "-$service.port.grpc=$((port + 1))")
    port=$((port + 2))
  done
  mkdir -p "$dir"
  printf '{"identities": [{"name": "writer", "actions": ["Admin"], "credentials": [%s]}]}' \
    "{\"accessKey\": \"$TEST_S3_KEY_ID\", \"secretKey\": \"$TEST_S3_SECRET\"}" >"$dir/identities.json"
  (cd "$dir" && exec "$weed" server -dir=. -ip=127.0.0.1 -ip.bind=127.0.0.1 -master.telemetry=false -master.peers=none \
    -master.volumeSizeLimitMB=512 -volume.max=100 -volume.minFreeSpace=0 -filer.localSocket=filer \
    -s3 -s3.config=identities.json -s3.port.iceberg=0 -s3.localSocket=s3 "${ports[@]}" >log 2>&1) &
  s3_pid=$!
  local signed=(curl -fs -o /dev/null --noproxy '*' --aws-sigv4 aws:amz:us-east-1:s3
    -H 'x-amz-content-sha256: UNSIGNED-PAYLOAD' -u "$TEST_S3_KEY_ID:$TEST_S3_SECRET" -X PUT)
  for ((try = 0; try < 240; try++)); do
    "${signed[@]}" "$TEST_S3_URL/private" || :
    "${signed[@]}" -d ready "$TEST_S3_URL/private/probe" && return
    kill -0 $s3_pid || break
    sleep 0.5
  done
  cat "$dir/log" >&2
  echo "error: the S3 server did not come up; its log is above" >&2
  return 1
}

stop_s3() {
  [ -n "${s3_pid:-}" ] || return 0
  # Asked politely, it takes ten seconds.
  kill -9 "$s3_pid" && wait "$s3_pid" 2>/dev/null
  rm -f /tmp/seaweedfs-*-grpc-"$((${TEST_S3_URL##*:} / 10))"?.sock
}
