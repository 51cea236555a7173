# `plan` writes each run's identity to a small file, and the run's stage depends on that, so an edit
# reruns only what it touches. A run's weights, curve and metrics are ordinary cached outputs.
# Stores, feature caches and checkpoints stay outside DVC: see docs/architecture.md.
# `python -m`, not `dnl`, so that a queued experiment runs its own copy of the code.
stages:
  plan:
    cmd: python -m dnl_lib stage plan ${profile}
    always_changed: true
    outs:
      - data/${profile}/plan
      - data/${profile}/runs/scratch

  run:  # train, then evaluate
    foreach: ${runs}
    do:
      cmd: python -m dnl_lib stage run ${profile} "${key}"
      deps:
        - data/${profile}/plan/runs/${key}.json
        - data/${profile}/runs/${item.after}
      outs:
        - data/${profile}/runs/${key}
      metrics:
        - data/${profile}/metrics/${key}.json
      plots:
        - data/${profile}/curves/${key}.csv: {x: step, y: loss}

  collect:
    cmd: python -m dnl_lib stage collect ${profile}
    deps:
      - data/${profile}/plan
      - data/${profile}/runs
      - reports/${profile}/runs
      - papers
      - dnl_lib/reporting
      - dnl_lib/annotations.py
    outs:
      - reports/${profile}/results.csv: &uncached {cache: false, persist: true}
      - reports/${profile}/differences.csv: *uncached
      - reports/${profile}/claims.csv: *uncached
      - reports/${profile}/runs.csv: *uncached
      - reports/${profile}/tables: *uncached
      - data/${profile}/scores.zip

  report:
    cmd: python -m dnl_lib stage report ${profile}
    deps:
      - reports/${profile}/results.csv
      - reports/${profile}/differences.csv
      - reports/${profile}/claims.csv
      - reports/${profile}/runs.csv
      - data/${profile}/plan/quoted.json  # other profiles' scores
      - papers
      - dnl_lib/reporting
    outs:
      - reports/${profile}/README.md: *uncached
      - reports/${profile}/report.html: *uncached
      - reports/${profile}/plots: *uncached

  notebooks:  # papermill, several at a time
    cmd: python -m dnl_lib stage notebooks ${profile}
    deps:
      - notebooks
      - reports/${profile}/README.md
      - dnl_lib/reporting
      - dnl_lib/colours.py
      - dnl_lib/geometry
    outs:
      - reports/${profile}/notebooks: {cache: false}

  check:  # last of all, fail if a data set could not be had
    cmd: python -m dnl_lib stage check ${profile}
    deps:
      - data/${profile}/plan/missing.json
      - reports/${profile}/notebooks
