# ingest -> label -> grid -> report. Settings are in params.yaml.
stages:
  simulate:
    cmd: dartboard stage simulate
    deps: [conf/config.yaml]
    params: [simulation]
    outs: [data/simulated]

  fetch:
    foreach: ${downloads}
    do:
      cmd: dartboard stage fetch ${key}
      params:
        - downloads.${key}
      outs:
        - data/downloads/${key}:
            persist: true  # so that a rerun fetches only what is new

  ingest:
    foreach: ${sources}
    do:
      cmd: dartboard stage ingest ${key}
      deps:
        - ${item}
        - conf/config.yaml
      params: [data]
      outs:
        - data/tables/${key}.parquet

  label:
    cmd: dartboard stage label
    deps: [data/tables, conf/config.yaml, conf/label, conf/lexicon, src]
    params: [labels, sources, data]
    outs: [data/labels]

  pretrain:
    foreach: ${pretrain}
    do:
      cmd: dartboard stage pretrain ${key}
      deps: [data/tables, conf/config.yaml, conf/model, conf/pretrain]
      params:
        - data
        - pretrain.${key}
      outs:
        - data/checkpoints/${key}

  # The MLflow database is not an output, as a rerun would erase its history.
  grid:
    cmd: dartboard stage grid
    deps: [data, conf, src]
    params: [grid, labels, sources, data]
    outs: [results/grid]

  report:
    cmd: dartboard report --results results/grid --out results/report
    deps: [results/grid]
    outs: [results/report]

metrics:
  - results/grid/metrics  # a file, and so a row, for each cell

plots:
  - results/grid/plots/gains.csv:
      template: bar_horizontal
      x: gain
      y: cell
      title: Headline metric over the strongest baseline's
  - results/grid/plots/folds:
      x: fold
      y: score
      title: Headline metric by fold
  - results/grid/plots/confusion
