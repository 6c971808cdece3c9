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
      # Below them all are internal/ring, internal/heap and internal/extra, which Go lets them share only from there.
      rules:
        leaves:
          list-mode: strict
          files: ["**/internal/ring/*.go", "**/internal/heap/*.go", "**/internal/extra/*.go"]
          allow: [$gostd]
        ringbuf:
          list-mode: strict
          files: ["**/ringbuf/*.go"]
          allow: [$gostd, github.com/reseq/reseq/ringbuf, github.com/reseq/reseq/internal/ring]
        engine:
          list-mode: strict
          files: ["**/engine/*.go", "**/engine/internal/**", "**/engine/consumer/*.go", "**/engine/guard/*.go", "**/engine/eventtime/*.go", "!$test"]
          allow:
            - $gostd
            - github.com/reseq/reseq/ringbuf
            - github.com/reseq/reseq/engine$
            - github.com/reseq/reseq/engine/consumer
            - github.com/reseq/reseq/engine/internal
            - github.com/reseq/reseq/internal/heap
            - github.com/reseq/reseq/internal/ring
            - github.com/reseq/reseq/internal/ratelog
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
          list-mode: lax
          allow: [github.com/reseq/reseq/internal/trace, github.com/reseq/reseq/internal/extra, github.com/reseq/reseq/internal/heap, github.com/reseq/reseq/internal/ring, github.com/reseq/reseq/internal/ratelog, github.com/reseq/reseq/internal/testsize]
          deny:
            - { pkg: github.com/reseq/reseq/internal, desc: imports point one way }
  exclusions:
    rules:
      - linters: [staticcheck]
        path: buffertest/
        text: ST1005 # these messages start with a method's name

formatters:
  enable: [gofmt]
