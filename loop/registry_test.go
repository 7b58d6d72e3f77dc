package loop_test

import (
	"testing"

	"ralph/loop"
)

func TestRegistryOutage(t *testing.T) {
	const unknownHost = "npm error request to https://mirror.invalid/x failed, reason: getaddrinfo ENOTFOUND"
	for _, test := range []struct {
		output, added string
		isOutage      bool
	}{
		{unknownHost, "", true},
		{unknownHost, `"homepage": "https://invalid/", "docs": "http://mirror/"`, true},
		{unknownHost, `"x": "https://me:word@mirror.invalid/x.tgz"`, false},
		{"connect ECONNREFUSED 127.0.0.1:4873", `fetch("http://127.0.0.1:3000/")`, true},
		{"ssh: Could not resolve host git.invalid.", `gem "x", git: "git@git.invalid:x/x.git"`, false},
		{"npm error 503 Service Unavailable - GET https://mirror.invalid/x", "", true},
		{"Failed to establish a new connection: [Errno 111]\nERROR: No matching distribution found for x", "", true},
		{`go: x@v1.0.0: Get "https://mirror.invalid/x": dial tcp 127.0.0.1:9: i/o timeout`, "", true},
		{"[6] Couldn't resolve host name (Could not resolve host: mirror.invalid)", "", true},
		{"ERROR: No matching distribution found for x", "", false},
		{"npm warn ECONNRESET, will retry\nnpm error code E404", "", false},
		{`unrecognized import path "typo.invalid/x": dial tcp: lookup typo.invalid: no such host`, "", false},
		{"npm error ERESOLVE could not resolve", "", false},
		{"ModuleNotFoundError: No module named 'x'", "", false},
	} {
		if line := loop.RegistryOutage(test.output, loop.HostsIn(test.added)); (line != "") != test.isOutage {
			t.Errorf("the outage in %q, for a task that adds %q, is %q", test.output, test.added, line)
		}
	}
}
