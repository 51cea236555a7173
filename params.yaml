profile: demo

# A recipe is a named group of settings, with the papers' values. Profiles override them by name.
# docs/extending.md explains every key.
recipes:
  multiscale:
    network: multiscale
    optimizer: sgd
    schedule: step
    rate: 1.0
    steps: 2500000
  alexnet: {trunk: alexnet, batch: 32}
  vgg: {trunk: vgg, batch: 16}
  probe: {trunk: probe, batch: 32}
  # The authors' code measures log depth in deviations of 0.457, which multiplies the loss by 4.78.
  geometry:
    tasks:
    - depth
    - normals
    depth_weight: 4.78
    normals_weight: 10
    raw_per_scene: 1200
  labels: {tasks: [labels], dropout: 0.8}
  siftflow: {classes: 33, frame: [256, 256], crop: [256, 256]}
  voc: {classes: 21, frame: 256, crop: [256, 256]}
  nyu40: {classes: 40}
  scale1: {scales: [1]}
  scale2: {scales: [2]}
  scale3: {scales: [1, 2, 3]}
  random:
    trunk: dnl_lib.models.trunks.alexnet.AlexNet  # a path needs no switch
    pretrained: false
    frozen: false
    trunk_rate: 1
  free: {tied: false}
  first: {tied: true}  # how soon 30 mean IoU is reached
  mean:
    network: mean
    tasks:
    - depth
    - normals
    frame:
    - 480
    - 640
    crop:
    - 480
    - 640
    steps: 1
    ordinal_scores: true

  hourglass:
    network: hourglass
    tasks:
    - depth
    frame:
    - 240
    - 320
    crop:
    - 240
    - 320
    views: 1
    holdout: true
    raw_per_scene: 1200
    depth_loss: ordinal
    margin: 1.0
    pairs: 10000
    sparse_normals: 5000
    one_loss_per_image: true
    optimizer: rmsprop
    schedule: constant
    rate: 1e-3
    batch: 4
    steps: 300000
    ordinal_scores: true
  angle_based: {normals_loss: angle_based, normals_weight: 1}
  depth_based: {normals_loss: depth_based, normals_weight: 100}
  direct: {tasks: [normals], sparse_normals: null}
  kitti:
    frame:
    - 128
    - 416
    crop:
    - 128
    - 416
    pairs: 5000
    rate: 1e-4
    schedule: step
    steps: 1000000
  snow: {rate: 1e-4, steps: 300000}

  # Our extension. It has no paper, so these are its values for a GPU.
  modern:
    network: modern
    trunk: dinov2
    trunk_width: 2
    tasks:
    - depth
    - normals
    - labels
    classes: 40
    frame:
    - 420
    - 560
    crop:
    - 420
    - 560
    zooms:
    - 1
    - 1.2
    - 1.6
    - 3
    dropout: 0.1
    feature_dropout: 0.1
    depth_loss: absolute
    depth_weight: 12
    normals_loss: chord
    normals_weight: 8
    balance: 0.25
    optimizer: adamw
    schedule: cosine
    rate: 7e-4
    batch: 8
    steps: 5000
  modern_siftflow:
    tasks:
    - labels
    classes: 33
    balance: 0.5
    zooms:
    - 1
    - 1.5
    frame:
    - 448
    - 448
    crop:
    - 448
    - 448
  modern_voc: {tasks: [labels], classes: 21, zooms: [1, 1.5]}
  modern_large: {trunk: dinov2_large, trunk_width: 1}
  modern_poster:
    tasks:
    - depth
    holdout: true
    depth_loss: ordinal
    depth_weight: 1
    balance: 0
    margin: 0.1
    pairs: 10000
    sparse_normals: 1000
    steps: 1500
    ordinal_scores: true
  modern_sky: {tasks: [labels], classes: 3, width: 0.25, steps: 1000}
  modern_scale3: {scales: [1, 2, 3], rate: 5e-3, steps: 1500}
  quick: {tasks: [depth], steps: 250}

# Every run names its data set and the run that it comes after (or `scratch`). It inherits that
# run's settings and weights, then applies its recipes, then its own keys.
runs:
  mean: {dataset: nyu, after: scratch, recipes: [mean]}

  # E1, E2
  geometry_vgg_12:
    dataset: nyu
    after: scratch
    recipes: multiscale geometry vgg
  geometry_vgg:
    dataset: nyu
    after: geometry_vgg_12
    recipes: scale3
    ordinal_scores: true
    training_scores: true
  geometry_alexnet_12:
    dataset: nyu
    after: scratch
    recipes: multiscale geometry alexnet
  geometry_alexnet:
    dataset: nyu
    after: geometry_alexnet_12
    recipes: scale3

  # E3
  labels4_vgg_12:
    dataset: nyu
    after: scratch
    recipes: multiscale labels vgg
    classes: 4
    inputs: measured
  labels4_vgg: {dataset: nyu, after: labels4_vgg_12, recipes: [scale3]}
  labels13_vgg_12:
    dataset: nyu
    after: scratch
    recipes: multiscale labels vgg
    classes: 13
    inputs: measured
  labels13_vgg: {dataset: nyu, after: labels13_vgg_12, recipes: [scale3]}
  labels40_vgg_12:
    dataset: nyu
    after: scratch
    recipes: multiscale labels vgg nyu40
    inputs: measured
  labels40_vgg: {dataset: nyu, after: labels40_vgg_12, recipes: [scale3]}
  labels4_alexnet_12:
    dataset: nyu
    after: scratch
    recipes: multiscale labels alexnet
    classes: 4
    inputs: measured
  labels4_alexnet: {dataset: nyu, after: labels4_alexnet_12, recipes: [scale3]}
  labels13_alexnet_12:
    dataset: nyu
    after: scratch
    recipes: multiscale labels alexnet
    classes: 13
    inputs: measured
  labels13_alexnet:
    dataset: nyu
    after: labels13_alexnet_12
    recipes: scale3
  labels40_alexnet_12:
    dataset: nyu
    after: scratch
    recipes: multiscale labels alexnet nyu40
    inputs: measured
  labels40_alexnet:
    dataset: nyu
    after: labels40_alexnet_12
    recipes: scale3

  # E4
  siftflow_vgg_12:
    dataset: siftflow
    after: scratch
    recipes: multiscale labels siftflow vgg
  siftflow_vgg: {dataset: siftflow, after: siftflow_vgg_12, recipes: [scale3]}
  siftflow_vgg_balanced_12:
    dataset: siftflow
    after: scratch
    recipes: multiscale labels siftflow vgg
    balance: 1
  siftflow_vgg_balanced:
    dataset: siftflow
    after: siftflow_vgg_balanced_12
    recipes: scale3
  siftflow_alexnet_12:
    dataset: siftflow
    after: scratch
    recipes: multiscale labels siftflow alexnet
  siftflow_alexnet:
    dataset: siftflow
    after: siftflow_alexnet_12
    recipes: scale3
  siftflow_alexnet_balanced_12:
    dataset: siftflow
    after: scratch
    recipes: multiscale labels siftflow alexnet
    balance: 1
  siftflow_alexnet_balanced:
    dataset: siftflow
    after: siftflow_alexnet_balanced_12
    recipes: scale3

  # E5
  voc_vgg_12:
    dataset: voc
    after: scratch
    recipes: multiscale labels voc vgg
  voc_vgg: {dataset: voc, after: voc_vgg_12, recipes: [scale3]}

  # E6, on the profile's probe trunk. A run with the very settings of one above shares its weights.
  geometry_1:
    dataset: nyu
    after: scratch
    recipes: multiscale geometry probe scale1
  geometry_2:
    dataset: nyu
    after: scratch
    recipes: multiscale geometry probe scale2
  geometry_12:
    dataset: nyu
    after: scratch
    recipes: multiscale geometry probe
  geometry_123: {dataset: nyu, after: geometry_12, recipes: [scale3]}
  labels4_1:
    dataset: nyu
    after: scratch
    recipes: multiscale labels probe scale1
    classes: 4
  labels4_2:
    dataset: nyu
    after: scratch
    recipes: multiscale labels probe scale2
    classes: 4
    inputs: measured
  labels4_12:
    dataset: nyu
    after: scratch
    recipes: multiscale labels probe
    classes: 4
    inputs: measured
  labels4_123: {dataset: nyu, after: labels4_12, recipes: [scale3]}
  labels4_rgb_2:
    dataset: nyu
    after: scratch
    recipes: multiscale labels probe scale2
    classes: 4
  labels4_rgb_12:
    dataset: nyu
    after: scratch
    recipes: multiscale labels probe
    classes: 4
  labels4_rgb: {dataset: nyu, after: labels4_rgb_12, recipes: [scale3]}
  labels13_1:
    dataset: nyu
    after: scratch
    recipes: multiscale labels probe scale1
    classes: 13
  labels13_2:
    dataset: nyu
    after: scratch
    recipes: multiscale labels probe scale2
    classes: 13
    inputs: measured
  labels13_12:
    dataset: nyu
    after: scratch
    recipes: multiscale labels probe
    classes: 13
    inputs: measured
  labels13_123: {dataset: nyu, after: labels13_12, recipes: [scale3]}
  labels13_rgb_2:
    dataset: nyu
    after: scratch
    recipes: multiscale labels probe scale2
    classes: 13
  labels13_rgb_12:
    dataset: nyu
    after: scratch
    recipes: multiscale labels probe
    classes: 13
  labels13_rgb: {dataset: nyu, after: labels13_rgb_12, recipes: [scale3]}

  # E7. These take the outputs of the run that they come after, not its settings or weights.
  labels13_predicted_2:
    dataset: nyu
    after: geometry_vgg
    recipes: multiscale labels probe scale2
    classes: 13
    inputs: predicted
  labels13_predicted_12:
    dataset: nyu
    after: geometry_vgg
    recipes: multiscale labels probe
    classes: 13
    inputs: predicted

  # Claims in the paper's text, and the spread between seeds.
  labels13_random_1:
    dataset: nyu
    after: scratch
    recipes: multiscale labels probe scale1 random
    classes: 13
  labels13_free_1:
    dataset: nyu
    after: scratch
    recipes: multiscale labels probe scale1 free
    classes: 13
  labels40_first:
    dataset: nyu
    after: scratch
    recipes: multiscale labels vgg nyu40 first
    inputs: measured
  labels13_joint_12:
    dataset: nyu
    after: scratch
    recipes: multiscale labels probe
    classes: 13
    inputs: measured
    joint_filters: true
  geometry_no_gradient_12:
    dataset: nyu
    after: scratch
    recipes: multiscale geometry probe
    gradient_weight: 0
  geometry_1_seed1:
    dataset: nyu
    after: scratch
    recipes: multiscale geometry probe scale1
    seed: 1
  geometry_1_seed2:
    dataset: nyu
    after: scratch
    recipes: multiscale geometry probe scale1
    seed: 2
  labels13_1_seed1:
    dataset: nyu
    after: scratch
    recipes: multiscale labels probe scale1
    classes: 13
    seed: 1
  labels13_1_seed2:
    dataset: nyu
    after: scratch
    recipes: multiscale labels probe scale1
    classes: 13
    seed: 2

  # S2, S3, S5
  nyu_d: {dataset: nyu, after: scratch, recipes: [hourglass]}
  nyu_d_n_al: {dataset: nyu, after: scratch, recipes: [hourglass, angle_based]}
  nyu_d_n_dl: {dataset: nyu, after: scratch, recipes: [hourglass, depth_based]}
  nyu_chen:
    dataset: nyu
    after: scratch
    recipes: hourglass
    depth_loss: ordinal_2016

  # S4, S6
  kitti_d: {dataset: kitti, after: scratch, recipes: [hourglass, kitti]}
  kitti_d_n_al:
    dataset: kitti
    after: scratch
    recipes: hourglass kitti angle_based
  kitti_d_n_dl:
    dataset: kitti
    after: scratch
    recipes: hourglass kitti depth_based

  # S7. With no steps, a run only scores the one that it comes after on another data set.
  nyu_direct: {dataset: nyu, after: scratch, recipes: [hourglass, direct]}
  snow_d_n_al: {dataset: snow, after: nyu_d_n_al, steps: 0}
  snow_d_n_al_tuned: {dataset: snow, after: nyu_d_n_al, recipes: [snow]}
  snow_chen: {dataset: snow, after: nyu_chen, steps: 0}
  snow_direct: {dataset: snow, after: nyu_direct, steps: 0}
  snow_direct_tuned: {dataset: snow, after: nyu_direct, recipes: [snow]}
  snow_eigen:
    dataset: snow
    after: geometry_vgg
    steps: 0
    training_scores: false

  # The extension rows of E1 to E5.
  modern_12: {dataset: nyu, after: scratch, recipes: [modern]}
  modern:
    dataset: nyu
    after: modern_12
    recipes: modern_scale3
    reframed_scores: true
  modern_large_12:
    dataset: nyu
    after: scratch
    recipes: modern modern_large
  modern_large:
    dataset: nyu
    after: modern_large_12
    recipes: modern_scale3
  modern_quick:  # how soon the paper is beaten
    dataset: nyu
    after: scratch
    recipes: modern quick
  modern_siftflow_12:
    dataset: siftflow
    after: scratch
    recipes: modern modern_siftflow
  modern_siftflow:
    dataset: siftflow
    after: modern_siftflow_12
    recipes: modern_scale3
  modern_voc_12: {dataset: voc, after: scratch, recipes: [modern, modern_voc]}
  modern_voc: {dataset: voc, after: modern_voc_12, recipes: [modern_scale3]}

  # The shipped models, beside `modern`: where the sky is, and whether a photo is outdoors.
  sky: {dataset: outdoors, after: scratch, recipes: [modern, modern_sky]}

  # The extension rows of S2, S3 and S5, with three seeds each.
  modern_d:
    dataset: nyu
    after: scratch
    recipes: modern modern_poster
  modern_d_seed1:
    dataset: nyu
    after: scratch
    recipes: modern modern_poster
    seed: 1
  modern_d_seed2:
    dataset: nyu
    after: scratch
    recipes: modern modern_poster
    seed: 2
  modern_d_n_al:
    dataset: nyu
    after: scratch
    recipes: modern modern_poster angle_based
  modern_d_n_al_seed1:
    dataset: nyu
    after: scratch
    recipes: modern modern_poster angle_based
    seed: 1
  modern_d_n_al_seed2:
    dataset: nyu
    after: scratch
    recipes: modern modern_poster angle_based
    seed: 2
  modern_d_n_dl:
    dataset: nyu
    after: scratch
    recipes: modern modern_poster depth_based
  modern_d_n_dl_seed1:
    dataset: nyu
    after: scratch
    recipes: modern modern_poster depth_based
    seed: 1
  modern_d_n_dl_seed2:
    dataset: nyu
    after: scratch
    recipes: modern modern_poster depth_based
    seed: 2

profiles:
  demo:
    generated: true
    jobs: 2
    datasets:
      nyu: true
      nyu_raw: true
      siftflow: true
      outdoors: true
      voc: true
      kitti: true
      snow: true
    trunks: {alexnet: true, vgg: true, dinov2: true}
    probe_trunk: vgg
    skip:
    - modern_d_seed1
    - modern_d_seed2
    - modern_d_n_al_seed1
    - modern_d_n_al_seed2
    - modern_d_n_dl_seed1
    - modern_d_n_dl_seed2
    - modern_large_12
    - labels40_first
    - sky
    ladicky:
      folder: data/demo/generated/nyu/exact_normals
      axes: right,down,forward
    recipes:
      multiscale:
        frame:
        - 96
        - 128
        crop:
        - 88
        - 120
        views: 2
        pretrained: false
        frozen: true
        trunk_width: 0.125
        width: 0.25
        hidden: 128
        tied: true
        residual: true
        optimizer: adamw
        schedule: cosine
        rate: 4e-3
        batch: 8
        steps: 100
      geometry: {raw_per_scene: 4, steps: 300}
      labels: {dropout: 0.2}
      siftflow: {frame: [96, 96], crop: [96, 96]}
      voc: {frame: 96, crop: [96, 96], views: null}
      scale3: {steps: 30, rate: 1e-3}
      random: {trunk: vgg, frozen: false, steps: 30}
      free: {tied: false}
      mean: {frame: [120, 160], crop: [120, 160]}
      hourglass:
        frame:
        - 48
        - 64
        crop:
        - 48
        - 64
        width: 0.125
        raw_per_scene: 0
        pairs: 800
        sparse_normals: 500
        margin: 0.1
        one_loss_per_image: false
        optimizer: adamw
        schedule: cosine
        rate: 1e-2
        steps: 60
      kitti: {frame: [32, 112], crop: [32, 112]}
      snow: {rate: 1e-3, steps: 20}
      modern:
        frame:
        - 84
        - 112
        crop:
        - 84
        - 112
        views: 2
        pretrained: false
        frozen: true
        trunk_width: 0.125
        width: 0.25
        rate: 5e-3
        steps: 150
      modern_siftflow: {frame: [84, 84], crop: [84, 84], steps: 60}
      modern_voc: {steps: 60}
      modern_poster: {pairs: 800, sparse_normals: 100, steps: 30}
      modern_scale3: {steps: 20}
      quick: {steps: 20}

  laptop:
    jobs: 2
    datasets:
      nyu: true
      nyu_raw: false
      siftflow: true
      outdoors: true
      voc: false
      kitti: false
      snow: false
    trunks: {alexnet: false, vgg: true, dinov2: true, dinov2_large: true}
    probe_trunk: vgg
    skip:
    - nyu_direct
    recipes:
      multiscale:
        views: 16
        zooms:
        - 1
        - 1.15
        - 1.5
        frozen: true
        tuned_blocks: 1
        trunk_rate: 0.5
        tied: true
        coarse_weight: 0.4
        dropout: 0.1
        feature_dropout: 0.2
        residual: true
        optimizer: adamw
        schedule: cosine
        rate: 0.0007
        batch: 8
        steps: 4500
        coarse_steps: 2700
        validations: 2
      probe: {steps: 1400, coarse_steps: 800}
      labels: {dropout: 0.1}
      siftflow:
        views: 4
        rate: 0.002
        trunk_rate: 0.15
        feature_dropout: 0.1
        steps: 7000
        coarse_steps: 6000
      voc: {views: 8, steps: 1000, coarse_steps: 750}
      scale1: {coarse_steps: 0}
      scale2: {coarse_steps: 0}
      scale3: {steps: 700, rate: 0.0005, dropout: 0, feature_dropout: 0}
      random: {frozen: false, tuned_blocks: 0, trunk_rate: 1}
      free: {tied: false, steps: 550}
      first:
        views: 4
        rate: 0.0015
        trunk_rate: 0.2
        feature_dropout: 0.1
        balance: 0.3
        steps: 1500
        coarse_steps: 1000
      hourglass:
        frame:
        - 104
        - 138
        crop:
        - 96
        - 128
        views:
        width: 0.25
        pairs: 2000
        sparse_normals: 1000
        margin: 0.1
        one_loss_per_image: false
        optimizer: adamw
        schedule: cosine
        rate: 3e-3
        batch: 8
        steps: 2200
      angle_based: {normals_weight: 0.2}
      depth_based: {normals_weight: 10}
      kitti: {frame: [64, 208], crop: [64, 208], steps: 800}
      snow: {rate: 3e-4, steps: 1000}
      modern:
        frame:
        - 294
        - 392
        crop:
        - 294
        - 392
        views: 6
        shapes:
        - - 392
          - 294
        - - 294
          - 392
        frozen: true
        trunk_width: 1
        rate: 2e-3
        steps: 4500
      modern_siftflow:
        frame:
        - 308
        - 308
        crop:
        - 308
        - 308
        views: 2
        shapes: []
        feature_dropout: 0.3
        steps: 4000
      modern_voc: {views: 4, shapes: [], steps: 600}
      modern_large:
        views: 3
        shapes: []
        normals_weight: 3
        feature_dropout: 0.25
        steps: 2500
      modern_poster: {views: 4, shapes: [], zooms: [1, 1.2], steps: 1000}
      modern_sky: {views: 2, shapes: [], steps: 600}
      modern_scale3: {steps: 300}
      quick: {views: 1, shapes: [], steps: 250}

  gpu:
    accelerator: true
    datasets:
      nyu: true
      nyu_raw: false
      siftflow: true
      outdoors: true
      voc: true
      kitti: false
      snow: false
    trunks: {alexnet: true, vgg: true, dinov2: true, dinov2_large: true}
    probe_trunk: vgg
    skip:
    - nyu_direct
    recipes:
      multiscale:
        tied: true
        trunk_rate: 0.1
        coarse_weight: 0.4
        dropout: 0.1
        feature_dropout: 0.2
        residual: true
        optimizer: adamw
        schedule: cosine
        rate: 1e-3
        batch: 16
        steps: 4000
      labels: {dropout: 0.1}
      nyu40: {steps: 6000}
      siftflow: {steps: 8000}
      voc: {steps: 10000}
      scale3: {steps: 2000, rate: 0.0005, dropout: 0, feature_dropout: 0}
      random: {trunk_rate: 1}
      free: {tied: false}
      first: {steps: 1000}
      modern_large: {frozen: true, steps: 2500}
      hourglass:
        frame:
        - 260
        - 346
        views:
        pairs: 2000
        sparse_normals: 1000
        margin: 0.1
        one_loss_per_image: false
        optimizer: adamw
        schedule: cosine
        rate: 2e-3
        batch: 8
        steps: 2500
      angle_based: {normals_weight: 0.2}
      depth_based: {normals_weight: 10}
      kitti: {frame: [128, 416]}
      snow: {rate: 2e-4, steps: 2500}

  paper:
    datasets:
      nyu: true
      nyu_raw: true
      siftflow: true
      outdoors: true
      voc: true
      kitti: true
      snow: true
    trunks: {alexnet: true, vgg: true, dinov2: true, dinov2_large: true}
    probe_trunk: alexnet
    skip:
    - labels13_free_1
    - labels40_first
