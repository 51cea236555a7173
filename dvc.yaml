# `plan` writes a small file for each data set and run, holding a fingerprint of its settings, code
# and inputs. Later stages depend on those files, so an edit reruns only what it touches.
# Stores and weights are not DVC outputs: DVC would delete, hash and copy them. They carry the same
# fingerprints themselves, which is how they resume and survive a change of profile.
stages:
  plan:
    cmd: dnl stage plan --profile ${profile}
    always_changed: true
    outs:
      - data/${profile}/plan: &kept {cache: false, persist: true}
      - data/${profile}/done/runs/scratch.json: *kept

  prepare:
    foreach: [nyu, nyu_raw, siftflow, voc, kitti, snow]
    do:
      cmd: dnl stage prepare ${item} --profile ${profile}
      deps:
        - data/${profile}/plan/datasets/${item}.json
      outs:
        - data/${profile}/done/datasets/${item}.json: *kept

  run:  # train, then evaluate
    foreach: ${runs}
    do:
      cmd: dnl stage run "${key}" --profile ${profile}
      deps:
        - data/${profile}/plan/runs/${key}.json
        - data/${profile}/done/datasets/${item.dataset}.json
        - data/${profile}/done/runs/${item.after}.json
      outs:
        - data/${profile}/done/runs/${key}.json: *kept
        - reports/${profile}/runs/${key}.json: *kept
      plots:
        - data/${profile}/runs/${key}/curve.csv: {cache: false, persist: true, x: step, y: loss}

  collect:
    cmd: dnl stage collect --profile ${profile}
    deps:
      - data/${profile}/plan/report.json
      - data/${profile}/done/runs
      - reports/${profile}/runs
      - papers
      - dnl_lib/reporting
      - dnl_lib/annotations.py
    outs:
      - reports/${profile}/results.csv: *kept
      - reports/${profile}/differences.csv: *kept
      - reports/${profile}/claims.csv: *kept
      - reports/${profile}/runs.csv: *kept
      - reports/${profile}/tables: *kept
      - data/${profile}/scores.zip  # cached, so that `dvc push` shares it
    metrics:
      - data/${profile}/metrics.json

  notebook:
    foreach:
      [03_depth, 04_normals, 05_nyu_labels, 06_siftflow, 07_pascal_voc, 08_scales, 09_depth_input,
       11_ordinal_nyu, 12_kitti, 13_snow]
    do:
      cmd: >-
        papermill notebooks/${item}.ipynb reports/${profile}/notebooks/${item}.ipynb
        -r profile ${profile} -r pictures ${profile} --no-progress-bar
      deps:
        - notebooks/${item}.ipynb
        - reports/${profile}/tables/${item}
        - dnl_lib/reporting
        - dnl_lib/colours.py
      outs:
        - reports/${profile}/notebooks/${item}.ipynb: {cache: false}

  report:
    cmd: >-
      papermill notebooks/00_overview.ipynb reports/${profile}/notebooks/00_overview.ipynb
      -r profile ${profile} -p write True --no-progress-bar
    deps:
      - notebooks/00_overview.ipynb
      - reports/${profile}/results.csv
      - reports/${profile}/differences.csv
      - reports/${profile}/claims.csv
      - reports/${profile}/runs.csv
      - dnl_lib/reporting
    outs:
      - reports/${profile}/notebooks/00_overview.ipynb: {cache: false}
      - reports/${profile}/README.md: *kept
      - reports/${profile}/report.html: *kept
      - reports/${profile}/plots: *kept
