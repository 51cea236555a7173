# Which run and metric fill each cell. A metric is `protocol.key`, as in a run's score file.
# A row is a run's name, or has `run` (one, or one or "" per column) and perhaps another `protocol`.
# In a name, {protocol} is the column's protocol.
E1:
  title: Depth on NYUv2
  notebook: 03_depth
  columns:
    δ < 1.25: depth.delta1
    δ < 1.25²: depth.delta2
    δ < 1.25³: depth.delta3
    abs rel: depth.abs_rel
    sqr rel: depth.sqr_rel
    RMS (lin): depth.rmse
    RMS (log): depth.rmse_log
    sc-inv.: depth.scale_invariant
    RMS (lin), per image: depth.rmse_per_image
  rows:
    Mean of the training set: mean
    Multi-scale (AlexNet): geometry_alexnet
    Multi-scale (VGG): geometry_vgg
    "Extension: DINOv2": modern
    "Extension: DINOv2-L": modern_large
E2:
  title: Surface normals on NYUv2
  notebook: 04_normals
  columns:
    Silberman, mean: normals.mean_angle
    Silberman, median: normals.median_angle
    Silberman, 11.25°: normals.within_11_25
    Silberman, 22.5°: normals.within_22_5
    Silberman, 30°: normals.within_30
    Ladický, mean: ladicky.mean_angle
    Ladický, median: ladicky.median_angle
    Ladický, 11.25°: ladicky.within_11_25
    Ladický, 22.5°: ladicky.within_22_5
    Ladický, 30°: ladicky.within_30
  rows:
    Mean of the training set: mean
    Multi-scale (AlexNet): geometry_alexnet
    Multi-scale (VGG): geometry_vgg
    "Extension: DINOv2": modern
    "Extension: DINOv2-L": modern_large
E3:
  title: Semantic labels on NYUv2
  notebook: 05_nyu_labels
  columns:
    4 classes, pixel: labels4.pixel_accuracy
    4 classes, class: labels4.class_accuracy
    13 classes, pixel: labels13.pixel_accuracy
    13 classes, class: labels13.class_accuracy
    40 classes, pixel: labels40.pixel_accuracy
    40 classes, class: labels40.class_accuracy
    40 classes, weighted Jaccard: labels40.weighted_iou
    40 classes, mean Jaccard: labels40.mean_iou
  rows:
    Multi-scale (AlexNet): "{protocol}_alexnet"
    Multi-scale (VGG): "{protocol}_vgg"
    "Extension: DINOv2, RGB only": modern
    "Extension: DINOv2-L, RGB only": modern_large
E4:
  title: Semantic labels on SIFT Flow
  notebook: 06_siftflow
  columns:
    Pixel: labels33.pixel_accuracy
    Class: labels33.class_accuracy
    Weighted Jaccard: labels33.weighted_iou
    Mean Jaccard: labels33.mean_iou
  rows:
    Multi-scale (AlexNet): siftflow_alexnet
    Multi-scale (AlexNet), reweighted: siftflow_alexnet_balanced
    Multi-scale (VGG): siftflow_vgg
    Multi-scale (VGG), reweighted: siftflow_vgg_balanced
    "Extension: DINOv2": modern_siftflow
E5:
  title: Semantic labels on Pascal VOC
  notebook: 07_pascal_voc
  columns:
    Pixel: labels21.pixel_accuracy
    Class: labels21.class_accuracy
    Weighted Jaccard: labels21.weighted_iou
    Mean Jaccard: labels21.mean_iou
    Mean Jaccard, 2011 test: server2011.mean_iou
    Mean Jaccard, 2012 test: server2012.mean_iou
  rows:
    Multi-scale (VGG): voc_vgg
    "Extension: DINOv2": modern_voc
E6:
  title: Contributions of the scales
  notebook: 08_scales
  columns:
    Depth, abs rel: depth.abs_rel
    Normals, mean angle: normals.mean_angle
    4 classes, RGB + D + N: labels4.pixel_accuracy
    4 classes, RGB: labels4.pixel_accuracy
    13 classes, RGB + D + N: labels13.pixel_accuracy
    13 classes, RGB: labels13.pixel_accuracy
  rows:
    Scale 1 only:
      run: [geometry_1, geometry_1, labels4_1, labels4_1, labels13_1, labels13_1]
    Scale 2 only:
      run: [geometry_2, geometry_2, labels4_2, labels4_rgb_2, labels13_2, labels13_rgb_2]
    Scales 1 + 2:
      run: [geometry_12, geometry_12, labels4_12, labels4_rgb_12, labels13_12, labels13_rgb_12]
    Scales 1 + 2 + 3:
      run: [geometry_123, geometry_123, labels4_123, labels4_rgb, labels13_123, labels13_rgb]
    Scale 1 only, free weights:
      run: ["", "", "", "", "", labels13_free_1]
    Scale 1 only, random AlexNet:
      run: ["", "", "", "", "", labels13_random_1]
E7:
  title: Depth and normals as inputs, 13 classes
  notebook: 09_depth_input
  columns:
    Scale 2, pixel: labels13.pixel_accuracy
    Scale 2, class: labels13.class_accuracy
    Scales 1 + 2, pixel: labels13.pixel_accuracy
    Scales 1 + 2, class: labels13.class_accuracy
  rows:
    RGB only:
      run: [labels13_rgb_2, labels13_rgb_2, labels13_rgb_12, labels13_rgb_12]
    RGB + predicted depth and normals:
      run: [labels13_predicted_2, labels13_predicted_2, labels13_predicted_12, labels13_predicted_12]
    RGB + true depth and normals:
      run: [labels13_2, labels13_2, labels13_12, labels13_12]
    The same, through joint filters:
      run: ["", "", labels13_joint_12, labels13_joint_12]
S1:
  title: Agreement of annotated normals
  notebook: 13_snow
  columns:
    HHD: annotations.hhd
    HKD: annotations.hkd
  rows:
    With Kinect error: simulated_with_faults
    Without Kinect error: simulated_without_faults
S2:
  title: Metric depth from ordinal training, NYUv2
  notebook: 11_ordinal_nyu
  differences: &three [[d, d_n_al, d_n_dl], [d on DINOv2, d_n_al on DINOv2, d_n_dl on DINOv2]]
  columns: &metric_depth
    RMSE: relative.rmse
    RMSE (log): relative.rmse_log
    RMSE (s.inv): relative.scale_invariant
    absrel: relative.abs_rel
    sqrrel: relative.sqr_rel
    LS_RMSE: relative.ls_rmse
  rows:
    Mean of the training set: mean
    d: nyu_d
    d_n_al: nyu_d_n_al
    d_n_dl: nyu_d_n_dl
    Chen: nyu_chen
    Eigen (VGG): {run: geometry_vgg, protocol: depth}
    d on DINOv2: modern_d
    d_n_al on DINOv2: modern_d_n_al
    d_n_dl on DINOv2: modern_d_n_dl
S3:
  title: Normals from predicted depth, NYUv2
  notebook: 11_ordinal_nyu
  differences: *three
  columns:
    Mean: normals_from_depth.mean_angle
    Median: normals_from_depth.median_angle_per_image
    11.25°: normals_from_depth.within_11_25
    22.5°: normals_from_depth.within_22_5
    30°: normals_from_depth.within_30
  rows: &nyu_rows
    Mean of the training set: mean
    d: nyu_d
    d_n_al: nyu_d_n_al
    d_n_dl: nyu_d_n_dl
    Chen: nyu_chen
    Eigen (VGG): geometry_vgg
    d on DINOv2: modern_d
    d_n_al on DINOv2: modern_d_n_al
    d_n_dl on DINOv2: modern_d_n_dl
S4:
  title: Metric depth from ordinal training, KITTI
  notebook: 12_kitti
  differences: [d, d_n_al, d_n_dl]
  columns: *metric_depth
  rows:
    d: kitti_d
    d_n_al: kitti_d_n_al
    d_n_dl: kitti_d_n_dl
    d, Garg crop: {run: kitti_d, protocol: garg_relative}
    d_n_al, Garg crop: {run: kitti_d_n_al, protocol: garg_relative}
    d_n_dl, Garg crop: {run: kitti_d_n_dl, protocol: garg_relative}
S5:
  title: Ordinal error, NYUv2
  notebook: 11_ordinal_nyu
  differences: *three
  columns: &ordinal
    WKDR: ordinal.wkdr
    WKDR=: ordinal.wkdr_equal
    WKDR≠: ordinal.wkdr_unequal
  rows: *nyu_rows
S6:
  title: Ordinal error, KITTI
  notebook: 12_kitti
  differences: [d, d_n_al, d_n_dl]
  columns: *ordinal
  rows:
    d: kitti_d
    d_n_al: kitti_d_n_al
    d_n_dl: kitti_d_n_dl
S7:
  title: Surface normals on SNOW
  notebook: 13_snow
  columns:
    Mean: normals_from_depth.mean_angle
    Median: normals_from_depth.median_angle
    11.25°: normals_from_depth.within_11_25
    22.5°: normals_from_depth.within_22_5
    30°: normals_from_depth.within_30
  rows:
    d_n_al: snow_d_n_al
    d_n_al, tuned on SNOW: snow_d_n_al_tuned
    Chen: snow_chen
    Eigen (VGG), from depth: snow_eigen
    Direct: {run: snow_direct, protocol: normals}
    Direct, tuned on SNOW: {run: snow_direct_tuned, protocol: normals}
    Eigen (VGG), direct: {run: snow_eigen, protocol: normals}
