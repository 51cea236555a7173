profile: test
recipes:
  tiny: {tasks: [depth, normals], frame: [48, 64], crop: [44, 60], optimizer: adamw, schedule: cosine, rate: 3e-3, batch: 4, steps: 6, precision: float32}
  vgg: {trunk: vgg, pretrained: false, trunk_width: 0.03, width: 0.06, hidden: 8}
runs:
  a: {dataset: nyu, after: scratch, recipes: [tiny, vgg]}
  refined: {dataset: nyu, after: a, scales: [1, 2, 3]}
  ordinal: {dataset: nyu, after: scratch, recipes: [tiny], network: hourglass, width: 0.03, tasks: [depth], crop: [48, 64], views: 1, depth_loss: ordinal_2016}
  modern: {dataset: nyu, after: scratch, recipes: [tiny], network: modern, trunk: dinov2, pretrained: false, trunk_width: 0.02, width: 0.06, tasks: [depth, labels], classes: 13, frame: [42, 56], crop: [42, 56]}
  mean: {dataset: nyu, after: scratch, network: mean, tasks: [depth, normals], frame: [24, 32], crop: [24, 32], steps: 1}
  unfinished: {dataset: nyu, after: scratch, recipes: [tiny, vgg], scales: [2]}
profiles:
  test: {datasets: {nyu: true}, trunks: {vgg: true, dinov2: true}, probe_trunk: vgg}
