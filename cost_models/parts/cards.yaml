# The cards that `-c` takes by name, and joins with `+`.
#
# `memory`, `bandwidth`, `f16`, `f32`, `int8`, `pcie` and `power` are the maker's peak figures. They were written down from
# memory, and `source` names the document in which to check them.
# `f16` is dense, on the matrix units, with sums in f32. `pcie` is one direction of the card's lanes. `read_share` and
# `math_share` are the shares of `bandwidth` and of `f16` that llama.cpp reaches. Each family says what those rest on.

families:
  geforce:
    basis: the shares and the kernel's time are fitted to llama.cpp's published speeds on an RTX 3090 and an RTX 4090
    backend: cuda
    buffer: CUDA{}
    read_share: 0.92
    math_share: 0.85
    kernel: 4.5 us
  hbm:
    basis: the shares are fitted to llama.cpp's published speeds on an A100 PCIe, whose memory is quicker than it unpacks weights
    backend: cuda
    buffer: CUDA{}
    read_share: 0.52
    math_share: 0.28
    kernel: 4.5 us
  low_power:
    basis: the shares are estimates for a card that slows down to stay near 70 W
    backend: cuda
    buffer: CUDA{}
    read_share: 0.72
    math_share: 0.35
    kernel: 4.5 us
  radeon:
    basis: the shares and the kernel's time are estimates
    buffer: ROCm{}
    read_share: 0.75
    math_share: 0.45
    kernel: 6 us
  apple:
    basis: >-
      the shares and the kernel's time are fitted to llama.cpp's published speeds on an M2 Ultra; Apple states no flops, so those
      are 256 for each core and cycle; `memory` is that of a usual machine
    backend: coreml
    buffer: MTL{}
    unified: true
    read_share: 0.74
    math_share: 0.6
    kernel: 6 us
  strix:
    basis: the shares and the kernel's time are estimates; `memory` is that of the largest machine
    buffer: Vulkan{}
    unified: true
    read_share: 0.85
    math_share: 0.25
    kernel: 4.5 us
  jetson:
    basis: the shares and the kernel's time are estimates, for the highest power mode
    backend: cuda
    buffer: CUDA{}
    unified: true
    read_share: 0.72
    math_share: 0.4
    kernel: 8 us

cards:
  rtx-2080:
    {name: GeForce RTX 2080, family: geforce, source: NVIDIA's Turing whitepaper,
     memory: 8 GiB, bandwidth: 448 GB/s, f16: 40.3 TFLOP/s, f32: 10.1 TFLOP/s, int8: 161 TOPS, pcie: 16 GB/s, power: 215 W}
  rtx-2080-ti:
    {name: GeForce RTX 2080 Ti, family: geforce, source: NVIDIA's Turing whitepaper,
     memory: 11 GiB, bandwidth: 616 GB/s, f16: 53.8 TFLOP/s, f32: 13.4 TFLOP/s, int8: 215 TOPS, pcie: 16 GB/s, power: 250 W}
  rtx-3060:
    {name: GeForce RTX 3060, family: geforce, source: NVIDIA's product page,
     memory: 12 GiB, bandwidth: 360 GB/s, f16: 25.5 TFLOP/s, f32: 12.7 TFLOP/s, int8: 102 TOPS, pcie: 32 GB/s, power: 170 W}
  rtx-3060-ti:
    {name: GeForce RTX 3060 Ti, family: geforce, source: NVIDIA's product page,
     memory: 8 GiB, bandwidth: 448 GB/s, f16: 32.4 TFLOP/s, f32: 16.2 TFLOP/s, int8: 130 TOPS, pcie: 32 GB/s, power: 200 W}
  rtx-3070:
    {name: GeForce RTX 3070, family: geforce, source: NVIDIA's Ampere GA102 whitepaper,
     memory: 8 GiB, bandwidth: 448 GB/s, f16: 40.6 TFLOP/s, f32: 20.3 TFLOP/s, int8: 162 TOPS, pcie: 32 GB/s, power: 220 W}
  rtx-3080:
    {name: GeForce RTX 3080, family: geforce, source: NVIDIA's Ampere GA102 whitepaper,
     memory: 10 GiB, bandwidth: 760 GB/s, f16: 59.5 TFLOP/s, f32: 29.8 TFLOP/s, int8: 238 TOPS, pcie: 32 GB/s, power: 320 W}
  rtx-3080-ti:
    {name: GeForce RTX 3080 Ti, family: geforce, source: NVIDIA's product page,
     memory: 12 GiB, bandwidth: 912 GB/s, f16: 68.2 TFLOP/s, f32: 34.1 TFLOP/s, int8: 273 TOPS, pcie: 32 GB/s, power: 350 W}
  rtx-3090:
    {name: GeForce RTX 3090, family: geforce, source: NVIDIA's Ampere GA102 whitepaper,
     memory: 24 GiB, bandwidth: 936 GB/s, f16: 71.2 TFLOP/s, f32: 35.6 TFLOP/s, int8: 285 TOPS, pcie: 32 GB/s, power: 350 W}
  rtx-3090-ti:
    {name: GeForce RTX 3090 Ti, family: geforce, source: NVIDIA's Ada whitepaper,
     memory: 24 GiB, bandwidth: 1008 GB/s, f16: 80 TFLOP/s, f32: 40 TFLOP/s, int8: 320 TOPS, pcie: 32 GB/s, power: 450 W}
  rtx-4060:
    {name: GeForce RTX 4060, family: geforce, source: NVIDIA's product page,
     memory: 8 GiB, bandwidth: 272 GB/s, f16: 30.2 TFLOP/s, f32: 15.1 TFLOP/s, int8: 121 TOPS, pcie: 16 GB/s, power: 115 W}
  rtx-4060-ti:
    {name: GeForce RTX 4060 Ti, family: geforce, source: NVIDIA's product page,
     memory: 16 GiB, bandwidth: 288 GB/s, f16: 44.1 TFLOP/s, f32: 22.1 TFLOP/s, int8: 176 TOPS, pcie: 16 GB/s, power: 165 W}
  rtx-4070:
    {name: GeForce RTX 4070, family: geforce, source: NVIDIA's product page,
     memory: 12 GiB, bandwidth: 504 GB/s, f16: 58.3 TFLOP/s, f32: 29.1 TFLOP/s, int8: 233 TOPS, pcie: 32 GB/s, power: 200 W}
  rtx-4070-super:
    {name: GeForce RTX 4070 Super, family: geforce, source: NVIDIA's product page,
     memory: 12 GiB, bandwidth: 504 GB/s, f16: 71 TFLOP/s, f32: 35.5 TFLOP/s, int8: 284 TOPS, pcie: 32 GB/s, power: 220 W}
  rtx-4070-ti:
    {name: GeForce RTX 4070 Ti, family: geforce, source: NVIDIA's Ada whitepaper,
     memory: 12 GiB, bandwidth: 504 GB/s, f16: 80.2 TFLOP/s, f32: 40.1 TFLOP/s, int8: 321 TOPS, pcie: 32 GB/s, power: 285 W}
  rtx-4070-ti-super:
    {name: GeForce RTX 4070 Ti Super, family: geforce, source: NVIDIA's product page,
     memory: 16 GiB, bandwidth: 672 GB/s, f16: 88.2 TFLOP/s, f32: 44.1 TFLOP/s, int8: 353 TOPS, pcie: 32 GB/s, power: 285 W}
  rtx-4080:
    {name: GeForce RTX 4080, family: geforce, source: NVIDIA's Ada whitepaper,
     memory: 16 GiB, bandwidth: 717 GB/s, f16: 97.5 TFLOP/s, f32: 48.7 TFLOP/s, int8: 390 TOPS, pcie: 32 GB/s, power: 320 W}
  rtx-4080-super:
    {name: GeForce RTX 4080 Super, family: geforce, source: NVIDIA's product page,
     memory: 16 GiB, bandwidth: 736 GB/s, f16: 104.4 TFLOP/s, f32: 52.2 TFLOP/s, int8: 418 TOPS, pcie: 32 GB/s, power: 320 W}
  rtx-4090:
    {name: GeForce RTX 4090, family: geforce, source: NVIDIA's Ada whitepaper,
     memory: 24 GiB, bandwidth: 1008 GB/s, f16: 165.2 TFLOP/s, f32: 82.6 TFLOP/s, int8: 661 TOPS, pcie: 32 GB/s, power: 450 W}
  rtx-5060:
    {name: GeForce RTX 5060, family: geforce, source: NVIDIA's product page,
     memory: 8 GiB, bandwidth: 448 GB/s, f16: 38.4 TFLOP/s, f32: 19.2 TFLOP/s, int8: 154 TOPS, pcie: 32 GB/s, power: 145 W}
  rtx-5060-ti:
    {name: GeForce RTX 5060 Ti, family: geforce, source: NVIDIA's product page,
     memory: 16 GiB, bandwidth: 448 GB/s, f16: 47.4 TFLOP/s, f32: 23.7 TFLOP/s, int8: 190 TOPS, pcie: 32 GB/s, power: 180 W}
  rtx-5070:
    {name: GeForce RTX 5070, family: geforce, source: NVIDIA's RTX Blackwell whitepaper,
     memory: 12 GiB, bandwidth: 672 GB/s, f16: 61.7 TFLOP/s, f32: 30.9 TFLOP/s, int8: 247 TOPS, pcie: 64 GB/s, power: 250 W}
  rtx-5070-ti:
    {name: GeForce RTX 5070 Ti, family: geforce, source: NVIDIA's RTX Blackwell whitepaper,
     memory: 16 GiB, bandwidth: 896 GB/s, f16: 87.9 TFLOP/s, f32: 43.9 TFLOP/s, int8: 352 TOPS, pcie: 64 GB/s, power: 300 W}
  rtx-5080:
    {name: GeForce RTX 5080, family: geforce, source: NVIDIA's RTX Blackwell whitepaper,
     memory: 16 GiB, bandwidth: 960 GB/s, f16: 112.6 TFLOP/s, f32: 56.3 TFLOP/s, int8: 450 TOPS, pcie: 64 GB/s, power: 360 W}
  rtx-5090:
    {name: GeForce RTX 5090, family: geforce, source: NVIDIA's RTX Blackwell whitepaper,
     memory: 32 GiB, bandwidth: 1792 GB/s, f16: 209.5 TFLOP/s, f32: 104.8 TFLOP/s, int8: 838 TOPS, pcie: 64 GB/s, power: 575 W}
  rtx-6000-ada:
    {name: RTX 6000 Ada, family: geforce, source: NVIDIA's RTX 6000 Ada datasheet,
     memory: 48 GiB, bandwidth: 960 GB/s, f16: 364.2 TFLOP/s, f32: 91.1 TFLOP/s, int8: 728 TOPS, pcie: 32 GB/s, power: 300 W, math_share: 0.28}
  t4:
    {name: Tesla T4, family: low_power, source: NVIDIA's T4 datasheet less the memory that ECC takes,
     memory: 15 GiB, bandwidth: 320 GB/s, f16: 65 TFLOP/s, f32: 8.1 TFLOP/s, int8: 130 TOPS, pcie: 16 GB/s, power: 70 W}
  l4:
    {name: L4, family: low_power, source: NVIDIA's L4 datasheet less the memory that ECC takes,
     memory: 22.5 GiB, bandwidth: 300 GB/s, f16: 121 TFLOP/s, f32: 30.3 TFLOP/s, int8: 242 TOPS, pcie: 32 GB/s, power: 72 W}
  a100-40gb:
    {name: A100 40GB, family: hbm, source: NVIDIA's A100 datasheet,
     memory: 40 GiB, bandwidth: 1555 GB/s, f16: 312 TFLOP/s, f32: 19.5 TFLOP/s, int8: 624 TOPS, pcie: 32 GB/s, power: 250 W}
  a100-pcie:
    {name: A100 80GB PCIe, family: hbm, source: NVIDIA's A100 datasheet,
     memory: 80 GiB, bandwidth: 1935 GB/s, f16: 312 TFLOP/s, f32: 19.5 TFLOP/s, int8: 624 TOPS, pcie: 32 GB/s, power: 300 W}
  a100-sxm:
    {name: A100 SXM4 80GB, family: hbm, source: NVIDIA's A100 datasheet,
     memory: 80 GiB, bandwidth: 2039 GB/s, f16: 312 TFLOP/s, f32: 19.5 TFLOP/s, int8: 624 TOPS, pcie: 32 GB/s, power: 400 W}
  h100-pcie:
    {name: H100 PCIe, family: hbm, source: NVIDIA's H100 datasheet,
     memory: 79.6 GiB, bandwidth: 2000 GB/s, f16: 756 TFLOP/s, f32: 51 TFLOP/s, int8: 1513 TOPS, pcie: 64 GB/s, power: 350 W, math_share: 0.18}
  h100-sxm:
    {name: H100 80GB HBM3, family: hbm, source: NVIDIA's H100 datasheet,
     memory: 79.6 GiB, bandwidth: 3350 GB/s, f16: 989 TFLOP/s, f32: 67 TFLOP/s, int8: 1979 TOPS, pcie: 64 GB/s, power: 700 W, math_share: 0.18}
  rx-7900-xtx:
    {name: Radeon RX 7900 XTX, family: radeon, source: AMD's product page,
     memory: 24 GiB, bandwidth: 960 GB/s, f16: 123 TFLOP/s, f32: 61.4 TFLOP/s, int8: 123 TOPS, pcie: 32 GB/s, power: 355 W}
  m1:
    {name: Apple M1, family: apple, source: Apple's announcement of the largest such chip,
     memory: 16 GiB, bandwidth: 68 GB/s, f16: 2.6 TFLOP/s, f32: 2.6 TFLOP/s, int8: 2.6 TOPS, power: 20 W}
  m1-pro:
    {name: Apple M1 Pro, family: apple, source: Apple's announcement of the largest such chip,
     memory: 32 GiB, bandwidth: 200 GB/s, f16: 5.3 TFLOP/s, f32: 5.3 TFLOP/s, int8: 5.3 TOPS, power: 30 W}
  m1-max:
    {name: Apple M1 Max, family: apple, source: Apple's announcement of the largest such chip,
     memory: 64 GiB, bandwidth: 400 GB/s, f16: 10.6 TFLOP/s, f32: 10.6 TFLOP/s, int8: 10.6 TOPS, power: 60 W}
  m1-ultra:
    {name: Apple M1 Ultra, family: apple, source: Apple's announcement of the largest such chip,
     memory: 128 GiB, bandwidth: 800 GB/s, f16: 21.2 TFLOP/s, f32: 21.2 TFLOP/s, int8: 21.2 TOPS, power: 120 W}
  m2:
    {name: Apple M2, family: apple, source: Apple's announcement of the largest such chip,
     memory: 16 GiB, bandwidth: 100 GB/s, f16: 3.6 TFLOP/s, f32: 3.6 TFLOP/s, int8: 3.6 TOPS, power: 20 W}
  m2-pro:
    {name: Apple M2 Pro, family: apple, source: Apple's announcement of the largest such chip,
     memory: 32 GiB, bandwidth: 200 GB/s, f16: 6.8 TFLOP/s, f32: 6.8 TFLOP/s, int8: 6.8 TOPS, power: 35 W}
  m2-max:
    {name: Apple M2 Max, family: apple, source: Apple's announcement of the largest such chip,
     memory: 64 GiB, bandwidth: 400 GB/s, f16: 13.6 TFLOP/s, f32: 13.6 TFLOP/s, int8: 13.6 TOPS, power: 70 W}
  m2-ultra:
    {name: Apple M2 Ultra, family: apple, source: Apple's announcement of the largest such chip,
     memory: 192 GiB, bandwidth: 800 GB/s, f16: 27.2 TFLOP/s, f32: 27.2 TFLOP/s, int8: 27.2 TOPS, power: 140 W}
  m3:
    {name: Apple M3, family: apple, source: Apple's announcement of the largest such chip,
     memory: 16 GiB, bandwidth: 100 GB/s, f16: 3.5 TFLOP/s, f32: 3.5 TFLOP/s, int8: 3.5 TOPS, power: 20 W}
  m3-pro:
    {name: Apple M3 Pro, family: apple, source: Apple's announcement of the largest such chip,
     memory: 36 GiB, bandwidth: 150 GB/s, f16: 6.4 TFLOP/s, f32: 6.4 TFLOP/s, int8: 6.4 TOPS, power: 35 W}
  m3-max:
    {name: Apple M3 Max, family: apple, source: Apple's announcement of the largest such chip,
     memory: 64 GiB, bandwidth: 400 GB/s, f16: 14.2 TFLOP/s, f32: 14.2 TFLOP/s, int8: 14.2 TOPS, power: 70 W}
  m3-ultra:
    {name: Apple M3 Ultra, family: apple, source: Apple's announcement of the largest such chip,
     memory: 256 GiB, bandwidth: 819 GB/s, f16: 28.4 TFLOP/s, f32: 28.4 TFLOP/s, int8: 28.4 TOPS, power: 150 W}
  m4:
    {name: Apple M4, family: apple, source: Apple's announcement of the largest such chip,
     memory: 24 GiB, bandwidth: 120 GB/s, f16: 4.0 TFLOP/s, f32: 4.0 TFLOP/s, int8: 4.0 TOPS, power: 20 W}
  m4-pro:
    {name: Apple M4 Pro, family: apple, source: Apple's announcement of the largest such chip,
     memory: 48 GiB, bandwidth: 273 GB/s, f16: 8.1 TFLOP/s, f32: 8.1 TFLOP/s, int8: 8.1 TOPS, power: 40 W}
  m4-max:
    {name: Apple M4 Max, family: apple, source: Apple's announcement of the largest such chip,
     memory: 64 GiB, bandwidth: 546 GB/s, f16: 16.2 TFLOP/s, f32: 16.2 TFLOP/s, int8: 16.2 TOPS, power: 75 W}
  strix-halo:
    {name: Ryzen AI Max+ 395, family: strix, source: AMD's product page,
     memory: 128 GiB, bandwidth: 256 GB/s, f16: 59.4 TFLOP/s, f32: 29.7 TFLOP/s, int8: 59.4 TOPS, power: 120 W}
  jetson-agx-orin:
    {name: Jetson AGX Orin, family: jetson, source: NVIDIA's Jetson Orin datasheet,
     memory: 64 GiB, bandwidth: 204.8 GB/s, f16: 42.5 TFLOP/s, f32: 5.3 TFLOP/s, int8: 85 TOPS, power: 60 W}
  jetson-orin-nx:
    {name: Jetson Orin NX, family: jetson, source: NVIDIA's Jetson Orin datasheet,
     memory: 16 GiB, bandwidth: 102.4 GB/s, f16: 15 TFLOP/s, f32: 1.9 TFLOP/s, int8: 30 TOPS, power: 25 W}
  jetson-orin-nano:
    {name: Jetson Orin Nano, family: jetson, source: NVIDIA's datasheet of the Super kit,
     memory: 8 GiB, bandwidth: 102 GB/s, f16: 16.7 TFLOP/s, f32: 2.1 TFLOP/s, int8: 33 TOPS, power: 25 W}

# Other names for the same cards.
aliases: {a100: a100-pcie, a100-80gb: a100-pcie, h100: h100-sxm, 7900-xtx: rx-7900-xtx, jetson-orin: jetson-agx-orin}
