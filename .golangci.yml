version: "2"

linters:
  default: standard
  enable:
    - bodyclose
    - durationcheck
    - errorlint
    - gocheckcompilerdirectives
    - makezero
    - nilnesserr
    - nolintlint
    - reassign
    - wastedassign
  settings:
    errcheck:
      exclude-functions:
        # It writes to a buffer whose own Flush is checked.
        - (*text/tabwriter.Writer).Flush
    errorlint:
      # io.Reader promises a bare io.EOF, and system calls a bare Errno.
      comparison: false
    nolintlint:
      require-explanation: true
      require-specific: true
  exclusions:
    rules:
      - linters: [errcheck]
        text: 'Error return value of `(.*\.Close|fmt\.Fprint(f|ln)?)` is not checked'

issues:
  max-issues-per-linter: 0
  max-same-issues: 0

run:
  allow-parallel-runners: true
