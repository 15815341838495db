# The hosts that `-c` takes by name, beside any cards. None has a `memory`, so a plan says how much it needs.
#
# `bandwidth` is the peak that JEDEC's standards give: transfers a second, times eight bytes, times the channels. `flops` is an
# estimate of what such cores sustain on products of matrices.

default: ddr5-5600
hosts:
  ddr4-2666: {name: a desktop with six cores and 2 channels of DDR4-2666, bandwidth: 42.7 GB/s, flops: 400 GFLOP/s}
  ddr4-3200: {name: a desktop with eight cores and 2 channels of DDR4-3200, bandwidth: 51.2 GB/s, flops: 550 GFLOP/s}
  ddr4-3600: {name: a desktop with eight cores and 2 channels of DDR4-3600, bandwidth: 57.6 GB/s, flops: 550 GFLOP/s}
  ddr5-4800: {name: a desktop with eight cores and 2 channels of DDR5-4800, bandwidth: 76.8 GB/s, flops: 800 GFLOP/s}
  ddr5-5600: {name: a desktop with eight cores and 2 channels of DDR5-5600, bandwidth: 89.6 GB/s, flops: 800 GFLOP/s}
  ddr5-6000: {name: a desktop with twelve cores and 2 channels of DDR5-6000, bandwidth: 96.0 GB/s, flops: 1000 GFLOP/s}
  ddr5-6400: {name: a desktop with twelve cores and 2 channels of DDR5-6400, bandwidth: 102.4 GB/s, flops: 1000 GFLOP/s}
  ddr4-2933x4: {name: a workstation with ten cores and 4 channels of DDR4-2933, bandwidth: 93.9 GB/s, flops: 900 GFLOP/s}
  ddr4-3200x8: {name: a server with 32 cores and 8 channels of DDR4-3200, bandwidth: 204.8 GB/s, flops: 2000 GFLOP/s}
  ddr5-4800x8: {name: a server with 32 cores and 8 channels of DDR5-4800, bandwidth: 307.2 GB/s, flops: 3000 GFLOP/s}
  ddr5-4800x12: {name: a server with 64 cores and 12 channels of DDR5-4800, bandwidth: 460.8 GB/s, flops: 5000 GFLOP/s}
