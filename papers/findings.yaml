# What the report and the notebooks say of the scores. Figures and verdicts are filled in from them:
#   ours(run, metric[, if absent]), paper(table, row, column), verdict(claim), claims(source)
#   frames(run), tested(run), shown(run), minutes(run), setting(run, key)
#   under(profile).ours(run, metric), for a score of another profile
# A paragraph that needs a run without scores is left out.
summary: |
  {% set reach = [ours("labels40_vgg", "labels40.mean_iou") / paper("E3", "Multi-scale (VGG)", "40 classes, mean Jaccard"), ours("siftflow_vgg", "labels33.mean_iou") / paper("E4", "Multi-scale (VGG)", "Mean Jaccard")] %}
  {% set geometry = ours("geometry_vgg", "depth.abs_rel") / paper("E1", "Multi-scale (VGG)", "abs rel") %}
  **Eigen & Fergus 2015 {% if "hold" not in claims("Eigen & Fergus") %}does not replicate here{% else %}replicates{{ "" if reach | min > 0.95 and geometry < 1.05 and "fail" not in claims("Eigen & Fergus") else " in part" }}{% endif %}.**
  For labels our network reaches {{ (100 * reach[0]) | int }}% of the published mean IoU on NYU, and {{ (100 * reach[1]) | int }}% on SIFT Flow.
  Its depth error is {{ "%.2f" % geometry }} times the published one. Of the paper's claims, {{ claims("Eigen & Fergus") }}.

  {% set gpu = under("gpu") -%}
  On a GPU, with the whole trunk trained, its mean IoU is {{ gpu.ours("labels40_vgg", "labels40.mean_iou") }} on NYU and {{ gpu.ours("siftflow_vgg", "labels33.mean_iou") }} on SIFT Flow, where the paper's is {{ paper("E3", "Multi-scale (VGG)", "40 classes, mean Jaccard") }} and {{ paper("E4", "Multi-scale (VGG)", "Mean Jaccard") }}.

  {% set gap = ours("nyu_d_n_al", "ordinal.wkdr") / paper("S5", "d_n_al", "WKDR") %}
  **Surface Normals in the Wild {% if "hold" not in claims("Surface Normals in the Wild") %}does not replicate here{% else %}replicates{{ "" if gap < 1.05 and "fail" not in claims("Surface Normals in the Wild") else " in part" }}{% endif %}.**
  On its own network, its central claim, that surface normals improve depth learned from nearer-or-farther pairs, {{ verdict("Normals improve on ordinal pairs alone") }}.
  Of its claims, {{ claims("Surface Normals in the Wild") }}.
  {% if ours("modern_d", "ordinal.wkdr", "") and ours("modern_d_n_al", "ordinal.wkdr", "") and ours("modern_d_n_dl", "ordinal.wkdr", "") %}On DINOv2 the central one {{ verdict("Normals improve on ordinal pairs alone, on DINOv2") }}: normals take the wrongly ordered pairs from {{ ours("modern_d", "ordinal.wkdr") }} to {{ ours("modern_d_n_al", "ordinal.wkdr") }}, and the depth error from {{ ours("modern_d", "relative.ls_rmse") }} m to {{ ours("modern_d_n_dl", "relative.ls_rmse") }} m.{% endif %}

  {% macro line(title, table, row, column, run, other, metric) %}| {{ title }} | {{ paper(table, row, column) }} | **{{ ours(run, metric) }}** | {{ ours(other, metric, "–") }} |{% endmacro -%}
  | | Paper | Our replication | Our extension, on DINOv2 |
  |:--|--:|--:|--:|
  {{ line("NYU depth: mean relative error (abs rel) ↓", "E1", "Multi-scale (VGG)", "abs rel", "geometry_vgg", "modern", "depth.abs_rel") }}
  {{ line("NYU normals: mean angle off ↓", "E2", "Multi-scale (VGG)", "Silberman, mean", "geometry_vgg", "modern", "normals.mean_angle") }}
  {{ line("NYU 40 classes, given true depth: mean overlap (IoU) ↑", "E3", "Multi-scale (VGG)", "40 classes, mean Jaccard", "labels40_vgg", "modern", "labels40.mean_iou") }}
  {{ line("SIFT Flow, 33 outdoor classes: mean IoU ↑", "E4", "Multi-scale (VGG)", "Mean Jaccard", "siftflow_vgg", "modern_siftflow", "labels33.mean_iou") }}
  {{ line("Second paper: pairs in the wrong order (WKDR) ↓", "S5", "d_n_al", "WKDR", "nyu_d_n_al", "modern_d_n_al", "ordinal.wkdr") if ours("nyu_d_n_al", "ordinal.wkdr", "") }}

  {% if not setting("geometry_vgg", "raw_per_scene") -%}
  **Why the gaps?** Probably data and time. Eigen & Fergus learned geometry from about 120,000 video frames, and we from {{ frames("geometry_vgg") }} stills.
  Their networks were shown millions of images, and ours {{ shown("geometry_vgg") }}. The extension is never given depth.
  {%- endif %}

E1: |
  Our VGG network has an abs rel of {{ ours("geometry_vgg", "depth.abs_rel") }}, where the paper's has {{ paper("E1", "Multi-scale (VGG)", "abs rel") }}, its AlexNet {{ paper("E1", "Multi-scale (AlexNet)", "abs rel") }} and the authors' network of the year before {{ paper("E1", "Eigen et al. 2014", "abs rel") }}.
  One map for every image scores {{ ours("mean", "depth.abs_rel") }}.

  {% if not setting("geometry_vgg", "raw_per_scene") -%}
  The paper trained on about 120,000 video frames, and we on {{ frames("geometry_vgg") }}. On those training frames our abs rel is {{ ours("geometry_vgg", "training_depth.abs_rel") }}; what it loses on new rooms is the price of so few.
  {%- endif %}

  With the whole trunk trained on them, in the `gpu` profile, abs rel is {{ under("gpu").ours("geometry_vgg", "depth.abs_rel") }}.

  On the same frames, with a trunk that has seen more, the extension reaches {{ ours("modern", "depth.abs_rel") }} on DINOv2-S.

  On DINOv2-L it reaches {{ ours("modern_large", "depth.abs_rel") }}.

  The claim that the gradient term sharpens depth at no cost in error {{ verdict("The gradient term sharpens depth at no cost in error") }}: edge F1 is {{ ours("geometry_12", "depth.edge_f1") }} with it and {{ ours("geometry_no_gradient_12", "depth.edge_f1") }} without.
E2: |
  Our VGG network is {{ ours("geometry_vgg", "normals.mean_angle") }} off on average, and the paper's {{ paper("E2", "Multi-scale (VGG)", "Silberman, mean") }}. One map for every image is {{ ours("mean", "normals.mean_angle") }} off.
  Besides the {{ frames("geometry_vgg") }} training frames, the ground truth differs: ours is our own plane fit, and on a rebuilt copy of the data it cannot mask the sensor's holes.

  With the whole trunk trained, in the `gpu` profile, it is {{ under("gpu").ours("geometry_vgg", "normals.mean_angle") }} off.

  The claim that direct normals beat those of the predicted depth {{ verdict("Direct normals beat normals from predicted depth") }}: the latter are {{ ours("geometry_vgg", "normals_from_depth.mean_angle") }} off.

  On the same frames and ground truth, the DINOv2-S extension is {{ ours("modern", "normals.mean_angle") }} off.
E3: |
  With 40 classes our VGG network gets {{ ours("labels40_vgg", "labels40.pixel_accuracy") }} of the pixels right, and the paper's {{ paper("E3", "Multi-scale (VGG)", "40 classes, pixel") }}. Mean IoU is {{ ours("labels40_vgg", "labels40.mean_iou") }} against {{ paper("E3", "Multi-scale (VGG)", "40 classes, mean Jaccard") }}.
  Here both trained on the same images, so what differs is the training: ours was shown {{ shown("labels40_vgg") }} images in all, and the paper's millions.

  {% set gpu = under("gpu") -%}
  With the whole trunk trained on fresh views, in the `gpu` profile, the two are {{ gpu.ours("labels40_vgg", "labels40.pixel_accuracy") }} and {{ gpu.ours("labels40_vgg", "labels40.mean_iou") }}.

  A short schedule reaches a mean IoU of {{ ours("labels40_first", "labels40.mean_iou") }} after {{ shown("labels40_first") }} images.

  With 13 classes pixel accuracy is {{ ours("labels13_vgg", "labels13.pixel_accuracy") }} against {{ paper("E3", "Multi-scale (VGG)", "13 classes, pixel") }}, and with 4 it is {{ ours("labels4_vgg", "labels4.pixel_accuracy") }} against {{ paper("E3", "Multi-scale (VGG)", "4 classes, pixel") }}.

  With no depth as input, the DINOv2-S extension has a mean IoU of {{ ours("modern", "labels40.mean_iou") }}.

  DINOv2-L has {{ ours("modern_large", "labels40.mean_iou") }}.
E4: |
  Our VGG network gets {{ ours("siftflow_vgg", "labels33.pixel_accuracy") }} of the pixels right, and the paper's {{ paper("E4", "Multi-scale (VGG)", "Pixel") }}. Mean IoU is {{ ours("siftflow_vgg", "labels33.mean_iou") }} against {{ paper("E4", "Multi-scale (VGG)", "Mean Jaccard") }}.
  That mean counts a rare class as much as the sky, and ours was shown {{ shown("siftflow_vgg") }} images in all.

  {% set gpu = under("gpu") -%}
  With the whole trunk trained on {{ gpu.shown("siftflow_vgg") }} fresh views, in the `gpu` profile, the two are {{ gpu.ours("siftflow_vgg", "labels33.pixel_accuracy") }} and {{ gpu.ours("siftflow_vgg", "labels33.mean_iou") }}, and reweighting gives a class accuracy of {{ gpu.ours("siftflow_vgg_balanced", "labels33.class_accuracy") }}.
  {% if setting("siftflow_vgg", "frozen") %}The table's runs keep most of the trunk frozen, and see each image in only {{ setting("siftflow_vgg", "views") }} views.{% endif %}

  The claim that reweighting trades pixel accuracy for class accuracy {{ verdict("Reweighting trades pixel accuracy for class accuracy") }}.
  It takes class accuracy from {{ ours("siftflow_vgg", "labels33.class_accuracy") }} to {{ ours("siftflow_vgg_balanced", "labels33.class_accuracy") }}, and in the paper from {{ paper("E4", "Multi-scale (VGG)", "Class") }} to {{ paper("E4", "Multi-scale (VGG), reweighted", "Class") }}.

  The DINOv2-S extension has a mean IoU of {{ ours("modern_siftflow", "labels33.mean_iou") }}.
E5: |
  Trained on {{ frames("voc_vgg") }} images and scored on {{ tested("voc_vgg") }}, our VGG network has a mean IoU of {{ ours("voc_vgg", "labels21.mean_iou") }}.
  The paper's {{ paper("E5", "Multi-scale (VGG)", "Mean Jaccard") }} took over 8,000 training images, and is on all 736 test images.
  {% if tested("voc_vgg") != "736" %}So this shows that the network runs on real photos of any shape, and says nothing of whether that figure replicates.{% endif %}

  On the same images the DINOv2-S extension has {{ ours("modern_voc", "labels21.mean_iou") }}.
E6: |
  The claim that scale 1 matters most for depth and normals {{ verdict("Scale 1 matters most for depth and normals") }}: alone it has an abs rel of {{ ours("geometry_1", "depth.abs_rel") }}, and scale 2 alone {{ ours("geometry_2", "depth.abs_rel") }}. The paper has {{ paper("E6", "Scale 1 only", "Depth, abs rel") }} and {{ paper("E6", "Scale 2 only", "Depth, abs rel") }}.

  The claim that adding scale 2 helps every task {{ verdict("Adding scale 2 helps every task") }}. The mean angle goes from {{ ours("geometry_1", "normals.mean_angle") }} to {{ ours("geometry_12", "normals.mean_angle") }}, and in the paper from {{ paper("E6", "Scale 1 only", "Normals, mean angle") }} to {{ paper("E6", "Scales 1 + 2", "Normals, mean angle") }}.
  {% if setting("geometry_12", "coarse_steps") %}Of our {{ setting("geometry_12", "steps") }} steps, scale 2 takes part in only {{ setting("geometry_12", "steps") - setting("geometry_12", "coarse_steps") }}.{% endif %}

  The same claim for scale 3 {{ verdict("Adding scale 3 helps every task") }}. With it the angle is {{ ours("geometry_123", "normals.mean_angle") }}, and edge F1 of depth goes from {{ ours("geometry_12", "depth.edge_f1") }} to {{ ours("geometry_123", "depth.edge_f1") }}.

  The claim that scale 1 still leads from random weights {{ verdict("Scale 1 still leads from random weights") }}: on 13 classes from RGB it gets {{ ours("labels13_random_1", "labels13.pixel_accuracy") }} of the pixels right, against {{ ours("labels13_1", "labels13.pixel_accuracy") }} when pretrained and {{ ours("labels13_rgb_2", "labels13.pixel_accuracy") }} for scale 2 alone.

  The claim that scale 2 matters most once depth is given {{ verdict("Scale 2 matters most once depth is given") }}: on 13 classes it has {{ ours("labels13_2", "labels13.pixel_accuracy") }}, and scale 1 {{ ours("labels13_1", "labels13.pixel_accuracy") }}.
  {% if setting("labels13_1", "trunk") == "vgg" %}Our scale 1 is VGG, which starts far ahead of the paper's AlexNet, while scale 2 starts from nothing and has {{ shown("labels13_2") }} images to learn from.{% endif %}
E7: |
  True depth and normals take scales 1 + 2 from {{ ours("labels13_rgb_12", "labels13.pixel_accuracy") }} to {{ ours("labels13_12", "labels13.pixel_accuracy") }} of the pixels, and in the paper from {{ paper("E7", "RGB only", "Scales 1 + 2, pixel") }} to {{ paper("E7", "RGB + true depth and normals", "Scales 1 + 2, pixel") }}.
  The claim that they help {{ verdict("True depth and normals help labelling") }}.
  {% if setting("labels13_12", "trunk") == "vgg" %}Our scale 1 is VGG, not the paper's AlexNet, so it leaves less for them to add.{% endif %}

  Predicted ones take scale 2 alone from {{ ours("labels13_rgb_2", "labels13.pixel_accuracy") }} to {{ ours("labels13_predicted_2", "labels13.pixel_accuracy") }}, so the claim that they help it {{ verdict("Predicted depth and normals help scale 2 alone") }}.
  With scale 1 as well the score is {{ ours("labels13_predicted_12", "labels13.pixel_accuracy") }}, and the claim that they then change little {{ verdict("Predicted depth and normals hardly change scales 1 + 2") }}.

  There is a catch. The predictions come from a network that has seen the training frames, so the labeller learns from depth with an abs rel of {{ ours("geometry_vgg", "training_depth.abs_rel") }}, and is tested on depth with {{ ours("geometry_vgg", "depth.abs_rel") }}.
tied: |
  On NYU's 13 classes, scale 1 with tied weights gets {{ ours("labels13_1", "labels13.pixel_accuracy") }} of the pixels right after {{ minutes("labels13_1") }} minutes and {{ shown("labels13_1") }} images.
  With Figure 1's free weights it gets {{ ours("labels13_free_1", "labels13.pixel_accuracy") }} after {{ minutes("labels13_free_1") }} minutes, which are enough for {{ shown("labels13_free_1") }} images.
  Our claim that tied weights win in equal time {{ verdict("Tied weights beat free ones in equal time") }}. It says nothing of the paper's millions of images, after which free weights may well be ahead.

S1: |
  The repeated annotations behind this table are not public, so it cannot be measured again.
S2: |
  After the best scale and shift, the hourglass trained on pairs alone is {{ ours("nyu_d", "relative.ls_rmse") }} m off, and the poster's {{ paper("S2", "d", "LS_RMSE") }}. One map for every image is {{ ours("mean", "relative.ls_rmse") }} m off.
  Among the poster's three losses, the claim that the depth-based one gives the best metric depth {{ verdict("The depth-based loss gives the best metric depth on NYUv2") }}: it is {{ ours("nyu_d_n_dl", "relative.ls_rmse") }} m off. The older loss of 2016, with no normals, is {{ ours("nyu_chen", "relative.ls_rmse") }} m off.
  Our hourglass has {{ setting("nyu_d", "width") }} of the poster's width, and learns from {{ frames("nyu_d") }} frames.

  On DINOv2 that error is {{ ours("modern_d", "relative.ls_rmse") }} m from pairs alone and {{ ours("modern_d_n_dl", "relative.ls_rmse") }} with that loss, and the claim {{ verdict("The depth-based loss gives the best metric depth, on DINOv2") }}.
S3: |
  The angle-based loss takes the hourglass's normals from {{ ours("nyu_d", "normals_from_depth.mean_angle") }} to {{ ours("nyu_d_n_al", "normals_from_depth.mean_angle") }} off, and the poster's from {{ paper("S3", "d", "Mean") }} to {{ paper("S3", "d_n_al", "Mean") }}.
  The claim that it gives the best normals {{ verdict("The angle-based loss gives the best normals") }}.
  One map for every image is {{ ours("mean", "normals_from_depth.mean_angle") }} off. Besides the {{ frames("nyu_d") }} training frames, our true normals differ from the poster's, as in E2.

  On DINOv2 it takes them from {{ ours("modern_d", "normals_from_depth.mean_angle") }} to {{ ours("modern_d_n_al", "normals_from_depth.mean_angle") }}, and the claim {{ verdict("The angle-based loss gives the best normals, on DINOv2") }}.
S4: |
  Trained on {{ frames("kitti_d") }} frames and scored on {{ tested("kitti_d") }}, the three hourglasses are {{ ours("kitti_d", "relative.ls_rmse") }}, {{ ours("kitti_d_n_al", "relative.ls_rmse") }} and {{ ours("kitti_d_n_dl", "relative.ls_rmse") }} m off after the best scale and shift.
  The claim that the last, with the depth-based loss, is the best {{ verdict("The depth-based loss gives the best metric depth on KITTI") }}.
  {% if tested("kitti_d") != "697" %}KITTI's usual split has over 20,000 training frames and 697 test frames. Ours come from a handful of drives, so they show only that the method runs on real laser scans.{% endif %}
S5: |
  The hourglass orders {{ ours("nyu_d", "ordinal.wkdr") }} of the pairs wrongly when it learns from pairs alone, and {{ ours("nyu_d_n_al", "ordinal.wkdr") }} with the angle-based loss. The poster has {{ paper("S5", "d", "WKDR") }} and {{ paper("S5", "d_n_al", "WKDR") }}, on other pairs.
  The claim that this loss gives the best ordering {{ verdict("The angle-based loss gives the best ordering") }}.

  {% if not setting("nyu_d", "raw_per_scene") -%}
  The hourglass starts from random weights, and our {{ frames("nyu_d") }} frames limit it. The poster's probably had NYU's raw video too.
  {%- endif %}

  On the pretrained DINOv2 the two rates are {{ ours("modern_d", "ordinal.wkdr") }} and {{ ours("modern_d_n_al", "ordinal.wkdr") }}, and the claim {{ verdict("The angle-based loss gives the best ordering, on DINOv2") }}.
S6: |
  The same three networks order {{ ours("kitti_d", "ordinal.wkdr") }}, {{ ours("kitti_d_n_al", "ordinal.wkdr") }} and {{ ours("kitti_d_n_dl", "ordinal.wkdr") }} of the pairs wrongly, on {{ tested("kitti_d") }} test frames.
S7: |
  {% if ours("snow_d_n_al", "normals_from_depth.mean_angle", "") == "" -%}
  We could not get SNOW's images, so this table has only run on generated files in their format.
  {%- endif %}

  Fine-tuning on SNOW takes the normals of d_n_al from {{ ours("snow_d_n_al", "normals_from_depth.mean_angle") }} to {{ ours("snow_d_n_al_tuned", "normals_from_depth.mean_angle") }} off, and the claim that it helps {{ verdict("Fine-tuning on SNOW helps") }}.
