version: "2"

run:
  build-tags: [real]

formatters:
  enable: [gofmt]

linters:
  enable:
    - bodyclose
    - copyloopvar
    - depguard
    - errorlint
    - gochecknoinits
    - gocritic
    - lll
    - misspell
    - nilerr
    - nolintlint
    - revive
    - unconvert
    - unparam
    - usestdlibvars
  exclusions:
    presets: [std-error-handling, common-false-positives]
  settings:
    lll:
      line-length: 120
      tab-width: 4
    depguard:
      rules:
        loop-is-pure:
          files: ["${base-path}/loop/*.go", "!$test"]
          list-mode: strict
          allow: [cmp, errors, fmt, hash/fnv, iter, path$, ralph/loop/lazy, regexp, slices, strconv, strings, sync$, time, unicode]
        below-control:
          files: ["${base-path}/loop/**", "!${base-path}/loop/control/**", "!${base-path}/loop/runner/**", "!$test", "!**/*test/**"]
          deny:
            - { pkg: ralph/loop/control, desc: control imports these packages }
            - { pkg: ralph/loop/runner, desc: the runner imports these packages }
        below-the-steps:
          files:
            - "${base-path}/loop/store/**"
            - "${base-path}/loop/protect/**"
            - "${base-path}/loop/workspace/**"
            - "!$test"
            - "!**/*test/**"
          deny:
            - { pkg: ralph/loop/draft, desc: the steps of a task import these packages }
            - { pkg: ralph/loop/turn, desc: the steps of a task import these packages }
            - { pkg: ralph/loop/verify, desc: the steps of a task import these packages }
            - { pkg: ralph/loop/land, desc: the steps of a task import these packages }
        engine:
          files: ["${base-path}/loop/**", "${base-path}/devcontainer/**", "!$test"]
          list-mode: lax
          allow: [ralph/sandbox/engine]
          deny:
            - { pkg: ralph/hooks, desc: hooks imports the engine }
            - { pkg: ralph/mcpserver, desc: mcpserver imports the engine }
            - { pkg: ralph/sandbox, desc: sandbox imports the engine }
        drivers-are-siblings:
          files: ["!${base-path}/cmd/**", "!${base-path}/scripts/**", "!$test"]
          deny:
            - { pkg: ralph/loop/runner, desc: only the command line wires the runner in }
            - { pkg: ralph/mcpserver, desc: only the command line wires the server in }
        hooks-and-server:
          files: ["${base-path}/hooks/**", "${base-path}/mcpserver/**", "!$test"]
          deny:
            - { pkg: ralph/sandbox, desc: only the command line wires the sandbox in }
        mcp-go:
          files: ["!${base-path}/mcpserver/**"]
          deny:
            - { pkg: github.com/mark3labs/mcp-go, desc: only mcpserver speaks MCP }
        docker:
          files: ["!${base-path}/sandbox/engine/**", "!${base-path}/sandbox/fake_*_test.go"]
          deny:
            - { pkg: github.com/docker/docker, desc: only the engine adapter calls Docker }
        client-go:
          files: ["!${base-path}/sandbox/kube/**"]
          deny:
            - { pkg: k8s.io, desc: only the Kubernetes driver calls a cluster }
        generated-clients:
          deny:
            - { pkg: k8s.io/client-go/kubernetes, desc: the generated clients double the size of the program }
