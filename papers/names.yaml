# What pictures, legends and comparisons call each run. The first pattern that matches it counts.
mean: Mean of the training set
geometry_vgg:normals_from_depth: the normals of its own depth
geometry_no_gradient_12: Scales 1 + 2, no gradient term
labels13_random_1: Scale 1 only, random AlexNet
labels13_free_1: Scale 1 only, free weights
labels13_joint_12: Scales 1 + 2, joint filters
labels13_predicted_2: Scale 2 only, predicted depth and normals
labels13_predicted_12: Scales 1 + 2, predicted depth and normals
labels40_first: VGG, scales 1 + 2, short schedule
(geometry|labels\d+)_1(_seed\d)?: Scale 1 only
geometry_2: Scale 2 only
geometry_12: Scales 1 + 2
geometry_123: Scales 1 + 2 + 3
labels\d+_2: Scale 2 only, true depth and normals
labels\d+_12: Scales 1 + 2, true depth and normals
labels\d+_123: Scales 1 + 2 + 3, true depth and normals
labels\d+_rgb_2: Scale 2 only, RGB
labels\d+_rgb_12: Scales 1 + 2, RGB
labels\d+_rgb: Scales 1 + 2 + 3, RGB
labels\d+_vgg_12: VGG, scales 1 + 2, true depth and normals
\w+_vgg(_balanced)?_12: VGG, scales 1 + 2
\w+_alexnet(_balanced)?_12: AlexNet, scales 1 + 2
\w+_vgg_balanced: Multi-scale (VGG), reweighted
\w+_alexnet_balanced: Multi-scale (AlexNet), reweighted
\w+_vgg: Multi-scale (VGG)
\w+_alexnet: Multi-scale (AlexNet)
modern_(d|d_n_al|d_n_dl)(_seed\d)?: \1 on DINOv2
modern_large(_12)?: "Extension: DINOv2-L"
modern(_quick|_siftflow|_voc)?(_12)?: "Extension: DINOv2"
sky: The sky model
(nyu|kitti|snow)_(d|d_n_al|d_n_dl): Hourglass, \2
(nyu|snow)_chen: Hourglass, Chen
(nyu|snow)_direct: Hourglass, direct
snow_(d_n_al|direct)_tuned: Hourglass, \1, tuned on SNOW
snow_eigen: Multi-scale (VGG)
