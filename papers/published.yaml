# Every published figure in the project, as printed, in the column order of tables.yaml.
# E1–E7: Tables 1–7 of Eigen & Fergus, ICCV 2015 (arXiv 1411.4734).
# S1–S7: Tables 1–7 of the poster of Chen, Xiang & Deng, Surface Normals in the Wild, ICCV 2017.
E1:
  Ladický et al.:        0.542 0.829 0.940 -     -     -     -     -     -
  Karsch et al.:         "-    -     -     0.350 -     1.2   -     -     -"
  Baig et al.:           0.597 -     -     0.259 -     0.839 -     0.242 -
  Liu et al.:            0.614 0.883 0.971 0.230 -     0.824 -     -     -
  Eigen et al. 2014:     0.614 0.888 0.972 0.214 0.204 0.877 0.283 0.219 -
  Multi-scale (AlexNet): 0.697 0.912 0.977 0.198 0.180 0.753 0.255 0.202 -
  Multi-scale (VGG):     0.769 0.950 0.988 0.158 0.121 0.641 0.214 0.171 -
E2:
  3DP:                   37.7 34.1 14.0 32.7 44.1  35.3 31.2 16.4 36.6 48.2
  Ladický et al.:        35.5 25.5 24.0 45.6 55.9  33.5 23.1 27.5 49.0 58.7
  Fouhey et al. 2014:    "-   -    -    -    -     35.2 17.9 40.5 54.1 58.9"
  Wang et al.:           28.8 17.9 35.2 57.1 65.5  26.9 14.8 42.0 61.2 68.2
  Multi-scale (AlexNet): 25.9 18.2 33.2 57.5 67.7  23.7 15.5 39.2 62.0 71.1
  Multi-scale (VGG):     22.2 15.3 38.6 64.0 73.9  20.9 13.2 44.4 67.2 75.9
E3:
  Couprie et al.:        64.5 63.5  52.4 36.2  -    -    -    -
  Khan et al. (own set of 13): 69.2 65.6  58.3 45.1  - - - -
  Stückler et al.:       70.9 67.0  -    -     -    -    -    -
  Müller et al.:         72.3 71.9  -    -     -    -    -    -
  Wang et al.:           "-   -     -    42.2  -    -    -    -"
  Hermans et al.:        "-   -     54.2 48.0  -    -    -    -"
  Gupta et al. 2013:     78   -     -    -     59.1 28.4 45.6 27.4
  Gupta et al. 2014:     "-   -     -    -     60.3 35.1 47.0 28.6"
  Long et al.:           "-   -     -    -     65.4 46.1 49.5 34.0"
  Multi-scale (AlexNet): 80.6 79.1  70.5 59.4  62.9 41.3 47.6 30.8
  Multi-scale (VGG):     83.2 82.0  75.4 66.9  65.6 45.1 51.4 34.1
E4:
  Farabet et al.:                    78.5 29.6 -    -
  Farabet et al., reweighted:        74.2 46.0 -    -
  Tighe et al.:                      78.6 39.2 -    -
  Pinheiro et al.:                   77.7 29.8 -    -
  Long et al.:                       85.1 51.7 76.1 39.5
  Multi-scale (AlexNet):             84.0 42.0 73.7 33.1
  Multi-scale (AlexNet), reweighted: 81.6 48.2 71.3 32.6
  Multi-scale (VGG):                 86.8 46.4 77.9 38.8
  Multi-scale (VGG), reweighted:     83.8 55.7 74.7 37.6
E5:
  Dai et al.:        "-   -    -    -    -    61.8"
  Long et al.:       90.3 75.9 83.2 62.7 62.7 62.2
  Chen et al.:       "-   -    -    -    -    71.6"
  Multi-scale (VGG): 90.3 72.4 82.9 62.2 62.5 62.6
E6:
  Scale 1 only:     0.218 29.7 71.5 71.5 58.1 58.1
  Scale 2 only:     0.290 31.8 77.4 67.2 65.1 53.1
  Scales 1 + 2:     0.216 26.1 80.1 74.4 69.8 63.2
  Scales 1 + 2 + 3: 0.198 25.9 80.6 75.3 70.5 64.0
E7:
  RGB only:                          53.1 38.3 63.2 50.6
  RGB + predicted depth and normals: 58.7 43.8 65.0 49.5
  RGB + true depth and normals:      65.1 52.3 69.8 58.9
S1:
  With Kinect error:    7.4  32.8
  Without Kinect error: 7.17 15.64
S2:
  d:           1.08 0.37 0.23 0.34 0.41 0.52
  d_n_al:      1.09 0.38 0.24 0.34 0.42 0.55
  d_n_dl:      1.08 0.37 0.23 0.34 0.41 0.50
  Chen:        1.11 0.38 0.24 0.34 0.42 0.58
  Eigen (VGG): 0.64 0.21 0.17 0.16 0.12 0.47
S3:
  d:           29.45 22.71 22.31 50.71 63.65
  d_n_al:      25.92 20.09 26.28 56.45 69.26
  d_n_dl:      30.85 24.51 24.51 46.93 60.31  # 24.51 twice is as printed
  Chen:        30.35 24.37 18.64 46.80 61.42
  Eigen (VGG): 35.97 28.34 17.67 41.12 53.49
S4:
  d:             6.86 2.06 1.92 0.38 2.77 5.66
  d_n_al:        6.75 1.56 1.45 0.34 2.45 5.57
  d_n_dl:        6.17 0.83 0.76 0.28 1.88 4.84
  Godard et al.: 5.21 0.22 0.20 0.11 0.89 4.73
S5:
  d:           29.2 32.5 28.0
  d_n_al:      27.6 31.5 26.6
  d_n_dl:      30.9 31.7 31.4
  Chen:        28.3 30.6 28.6
  Eigen (VGG): 34.0 43.3 29.6
S6:
  d:             26.46 24.01 27.08
  d_n_al:        22.35 20.61 22.93
  d_n_dl:        26.50 22.58 27.50
  Godard et al.: 25.84 26.17 26.21
S7:
  d_n_al:                  32.53 27.44 15.40 40.52 54.12
  d_n_al, tuned on SNOW:   25.75 21.26 21.66 52.98 67.88
  Chen:                    35.16 30.26 13.70 36.56 49.56
  Eigen (VGG), from depth: 48.71 46.15 6.35  18.91 28.45
  Direct:                  31.96 26.03 18.16 43.72 56.03
  Direct, tuned on SNOW:   23.33 17.99 30.42 60.54 72.74
  Eigen (VGG), direct:     28.71 23.16 20.98 48.78 61.84
  Bansal et al., direct:   27.85 22.25 23.41 50.54 64.09
