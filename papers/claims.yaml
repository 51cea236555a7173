# The papers' claims. Each test is [run, relation, other run, metric], and perhaps a margin:
#   beats     the run is better than the other
#   matches   it is within the margin of the other, either way
#   keeps     it is not worse than the other by more than the margin
# `table` says beside which table the notebooks show the claim.
# Margins are in the tables' units, and were fixed before any run was scored on a test split.
VGG beats AlexNet:
  source: Eigen & Fergus, Tables 1 to 4
  table: E1
  tests:
    - [geometry_vgg, beats, geometry_alexnet, depth.abs_rel]
    - [geometry_vgg, beats, geometry_alexnet, normals.mean_angle]
    - [labels40_vgg, beats, labels40_alexnet, labels40.pixel_accuracy]
    - [siftflow_vgg, beats, siftflow_alexnet, labels33.pixel_accuracy]
Adding scale 2 helps every task:
  source: Eigen & Fergus, section 7.1
  table: E6
  tests:
    - [geometry_12, beats, geometry_1, depth.abs_rel]
    - [geometry_12, beats, geometry_1, normals.mean_angle]
    - [labels4_rgb_12, beats, labels4_1, labels4.pixel_accuracy]
    - [labels13_rgb_12, beats, labels13_1, labels13.pixel_accuracy]
Adding scale 3 helps every task:
  source: Eigen & Fergus, section 7.1
  table: E6
  tests:
    - [geometry_123, beats, geometry_12, depth.abs_rel]
    - [geometry_123, beats, geometry_12, normals.mean_angle]
    - [labels4_123, beats, labels4_12, labels4.pixel_accuracy]
    - [labels13_123, beats, labels13_12, labels13.pixel_accuracy]
Scale 1 matters most for depth and normals:
  source: Eigen & Fergus, section 7.1
  table: E6
  tests:
    - [geometry_1, beats, geometry_2, depth.abs_rel]
    - [geometry_1, beats, geometry_2, normals.mean_angle]
Scale 1 matters most for labels from RGB:
  source: Eigen & Fergus, section 7.1
  table: E6
  tests:
    - [labels4_1, beats, labels4_rgb_2, labels4.pixel_accuracy]
    - [labels13_1, beats, labels13_rgb_2, labels13.pixel_accuracy]
Scale 1 still leads from random weights:
  source: Eigen & Fergus, section 7.1
  table: E6
  tests:
    - [labels13_random_1, beats, labels13_rgb_2, labels13.pixel_accuracy]
Scale 2 matters most once depth is given:
  source: Eigen & Fergus, section 7.1
  table: E6
  tests:
    - [labels4_2, beats, labels4_1, labels4.pixel_accuracy]
    - [labels13_2, beats, labels13_1, labels13.pixel_accuracy]
True depth and normals help labelling:
  source: Eigen & Fergus, section 7.2
  table: E7
  tests:
    - [labels13_2, beats, labels13_rgb_2, labels13.pixel_accuracy]
    - [labels13_12, beats, labels13_rgb_12, labels13.pixel_accuracy]
Predicted depth and normals help scale 2 alone:
  source: Eigen & Fergus, section 7.2
  table: E7
  tests:
    - [labels13_predicted_2, beats, labels13_rgb_2, labels13.pixel_accuracy]
Predicted depth and normals hardly change scales 1 + 2:
  source: Eigen & Fergus, section 7.2
  table: E7
  tests:  # the paper's own gap is 1.8 points
    - [labels13_predicted_12, matches, labels13_rgb_12, labels13.pixel_accuracy, 2.0]
Separate filters for each input beat joint ones:
  source: Eigen & Fergus, section 4.3
  table: E7
  tests:
    - [labels13_12, beats, labels13_joint_12, labels13.pixel_accuracy]
Reweighting trades pixel accuracy for class accuracy:
  source: Eigen & Fergus, Table 4
  table: E4
  tests:
    - [siftflow_vgg_balanced, beats, siftflow_vgg, labels33.class_accuracy]
    - [siftflow_vgg, beats, siftflow_vgg_balanced, labels33.pixel_accuracy]
The gradient term sharpens depth at no cost in error:
  source: Eigen & Fergus, section 4.1
  table: E1
  tests:  # 0.005 is about 2% of the paper's log RMSE
    - [geometry_12, beats, geometry_no_gradient_12, depth.edge_f1]
    - [geometry_12, keeps, geometry_no_gradient_12, depth.rmse_log, 0.005]
Direct normals beat normals from predicted depth:
  source: Eigen & Fergus, footnote 1
  table: E2
  tests:
    - [geometry_vgg, beats, "geometry_vgg:normals_from_depth", normals.mean_angle]
Normals improve on ordinal pairs alone:
  source: Surface Normals in the Wild, Tables 2, 3 and 5
  table: S5
  tests:
    - [nyu_d_n_al, beats, nyu_d, normals_from_depth.mean_angle]
    - [nyu_d_n_al, beats, nyu_d, ordinal.wkdr]
    - [nyu_d_n_dl, beats, nyu_d, relative.ls_rmse]
The angle-based loss gives the best normals:
  source: Surface Normals in the Wild, Table 3
  table: S3
  tests:
    - [nyu_d_n_al, beats, nyu_d, normals_from_depth.mean_angle]
    - [nyu_d_n_al, beats, nyu_d_n_dl, normals_from_depth.mean_angle]
The angle-based loss gives the best ordering:
  source: Surface Normals in the Wild, Table 5
  table: S5
  tests:
    - [nyu_d_n_al, beats, nyu_d, ordinal.wkdr]
    - [nyu_d_n_al, beats, nyu_d_n_dl, ordinal.wkdr]
The depth-based loss gives the best metric depth on NYUv2:
  source: Surface Normals in the Wild, Table 2
  table: S2
  tests:
    - [nyu_d_n_dl, beats, nyu_d, relative.ls_rmse]
    - [nyu_d_n_dl, beats, nyu_d_n_al, relative.ls_rmse]
The depth-based loss gives the best metric depth on KITTI:
  source: Surface Normals in the Wild, Table 4
  table: S4
  tests:
    - [kitti_d_n_dl, beats, kitti_d, relative.ls_rmse]
    - [kitti_d_n_dl, beats, kitti_d_n_al, relative.ls_rmse]
Fine-tuning on SNOW helps:
  source: Surface Normals in the Wild, Table 7
  table: S7
  tests:
    - [snow_d_n_al_tuned, beats, snow_d_n_al, normals_from_depth.mean_angle]
    - [snow_direct_tuned, beats, snow_direct, normals.mean_angle]
Normals improve on ordinal pairs alone, on DINOv2:
  source: Surface Normals in the Wild on another network, Tables 2, 3 and 5
  table: S5
  tests:
    - [modern_d_n_al, beats, modern_d, normals_from_depth.mean_angle]
    - [modern_d_n_al, beats, modern_d, ordinal.wkdr]
    - [modern_d_n_dl, beats, modern_d, relative.ls_rmse]
The angle-based loss gives the best normals, on DINOv2:
  source: Surface Normals in the Wild on another network, Table 3
  table: S3
  tests:
    - [modern_d_n_al, beats, modern_d, normals_from_depth.mean_angle]
    - [modern_d_n_al, beats, modern_d_n_dl, normals_from_depth.mean_angle]
The angle-based loss gives the best ordering, on DINOv2:
  source: Surface Normals in the Wild on another network, Table 5
  table: S5
  tests:
    - [modern_d_n_al, beats, modern_d, ordinal.wkdr]
    - [modern_d_n_al, beats, modern_d_n_dl, ordinal.wkdr]
The depth-based loss gives the best metric depth, on DINOv2:
  source: Surface Normals in the Wild on another network, Table 2
  table: S2
  tests:
    - [modern_d_n_dl, beats, modern_d, relative.ls_rmse]
    - [modern_d_n_dl, beats, modern_d_n_al, relative.ls_rmse]
Tied weights beat free ones in equal time:
  source: Our own
  table: E6
  tests:
    - [labels13_1, beats, labels13_free_1, labels13.pixel_accuracy]
    - [labels13_1, beats, labels13_free_1, labels13.mean_iou]
