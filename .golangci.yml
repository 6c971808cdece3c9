version: "2"

linters:
  default: standard
  enable: [copyloopvar, depguard, errorlint, gocritic, misspell, nilerr, revive, unconvert, unparam]
  settings:
    errcheck:
      # These write to standard error, or to a buffer whose Flush is checked.
      exclude-functions: [fmt.Fprintf, fmt.Fprintln]
    depguard:
      # Imports point one way: cmd, internal, bench, scenarios, engine, ringbuf; and adapters, engine.
      rules:
        ringbuf:
          list-mode: strict
          files: ["**/ringbuf/*.go"]
          allow: [$gostd, github.com/reseq/reseq/ringbuf]
        engine:
          list-mode: strict
          files: ["**/engine/*.go", "**/engine/internal/**", "**/engine/consumer/*.go", "**/engine/guard/*.go", "!$test"]
          allow:
            - $gostd
            - github.com/reseq/reseq/ringbuf
            - github.com/reseq/reseq/engine$
            - github.com/reseq/reseq/engine/consumer
            - github.com/reseq/reseq/engine/internal
        below-scenarios:
          files: ["**/engine/**", "**/adapters/**"]
          deny:
            - { pkg: github.com/reseq/reseq/scenarios, desc: imports point one way }
        below-bench:
          files: ["**/engine/**", "**/adapters/**", "**/scenarios/**"]
          deny:
            - { pkg: github.com/reseq/reseq/bench, desc: imports point one way }
        below-internal:
          files: ["**/engine/**", "**/adapters/**", "**/scenarios/**", "**/bench/**"]
          deny:
            - { pkg: github.com/reseq/reseq/internal, desc: imports point one way }
  exclusions:
    rules:
      - linters: [staticcheck]
        path: buffertest/
        text: ST1005 # these messages start with a method's name

formatters:
  enable: [gofmt]
