# MobileNetV2 (Sandler et al. 2018) at width 1.0 on 448x448 frames, in mixed precision: the first six blocks stay in
# floating point, and the rest is 8-bit.
#
# No one device suits it. The accelerator takes only the quantized part, the GPU is worth its launch for the float
# part, and the last few ops are too small to leave the CPU. The ops carry no costs: the cost model's rules price them
# from their flops and bytes.
cost_model: phone
graph:
  inputs:
    - {name: image, type: tensor<1x448x448x3xf32>}
  ops:
    - {name: stem, op: tfl.conv_2d, inputs: [image], type: tensor<1x224x224x32xf32>, weights: 3584, flops: 86704128}

    - {name: block0/depthwise, op: tfl.depthwise_conv_2d, inputs: [stem], type: tensor<1x224x224x32xf32>, weights: 1280, flops: 28901376}
    - {name: block0/project, op: tfl.conv_2d, inputs: [block0/depthwise], type: tensor<1x224x224x16xf32>, weights: 2112, flops: 51380224}

    - {name: block1/expand, op: tfl.conv_2d, inputs: [block0/project], type: tensor<1x224x224x96xf32>, weights: 6528, flops: 154140672}
    - {name: block1/depthwise, op: tfl.depthwise_conv_2d, inputs: [block1/expand], type: tensor<1x112x112x96xf32>, weights: 3840, flops: 21676032}
    - {name: block1/project, op: tfl.conv_2d, inputs: [block1/depthwise], type: tensor<1x112x112x24xf32>, weights: 9312, flops: 57802752}

    - {name: block2/expand, op: tfl.conv_2d, inputs: [block1/project], type: tensor<1x112x112x144xf32>, weights: 14400, flops: 86704128}
    - {name: block2/depthwise, op: tfl.depthwise_conv_2d, inputs: [block2/expand], type: tensor<1x112x112x144xf32>, weights: 5760, flops: 32514048}
    - {name: block2/project, op: tfl.conv_2d, inputs: [block2/depthwise], type: tensor<1x112x112x24xf32>, weights: 13920, flops: 86704128}
    - {name: block2/add, op: tfl.add, inputs: [block1/project, block2/project], type: tensor<1x112x112x24xf32>}

    - {name: block3/expand, op: tfl.conv_2d, inputs: [block2/add], type: tensor<1x112x112x144xf32>, weights: 14400, flops: 86704128}
    - {name: block3/depthwise, op: tfl.depthwise_conv_2d, inputs: [block3/expand], type: tensor<1x56x56x144xf32>, weights: 5760, flops: 8128512}
    - {name: block3/project, op: tfl.conv_2d, inputs: [block3/depthwise], type: tensor<1x56x56x32xf32>, weights: 18560, flops: 28901376}

    - {name: block4/expand, op: tfl.conv_2d, inputs: [block3/project], type: tensor<1x56x56x192xf32>, weights: 25344, flops: 38535168}
    - {name: block4/depthwise, op: tfl.depthwise_conv_2d, inputs: [block4/expand], type: tensor<1x56x56x192xf32>, weights: 7680, flops: 10838016}
    - {name: block4/project, op: tfl.conv_2d, inputs: [block4/depthwise], type: tensor<1x56x56x32xf32>, weights: 24704, flops: 38535168}
    - {name: block4/add, op: tfl.add, inputs: [block3/project, block4/project], type: tensor<1x56x56x32xf32>}

    - {name: block5/expand, op: tfl.conv_2d, inputs: [block4/add], type: tensor<1x56x56x192xf32>, weights: 25344, flops: 38535168}
    - {name: block5/depthwise, op: tfl.depthwise_conv_2d, inputs: [block5/expand], type: tensor<1x56x56x192xf32>, weights: 7680, flops: 10838016}
    - {name: block5/project, op: tfl.conv_2d, inputs: [block5/depthwise], type: tensor<1x56x56x32xf32>, weights: 24704, flops: 38535168}
    - {name: block5/add, op: tfl.add, inputs: [block4/add, block5/project], type: tensor<1x56x56x32xf32>}

    # From here on the network is quantized.
    - {name: quantize, op: tfl.quantize, inputs: [block5/add], type: tensor<1x56x56x32xi8>}

    - {name: block6/expand, op: tfl.conv_2d, inputs: [quantize], type: tensor<1x56x56x192xi8>, weights: 6912, flops: 38535168, <<: &int8 {inference_type: QUANTIZED_INT8}}
    - {name: block6/depthwise, op: tfl.depthwise_conv_2d, inputs: [block6/expand], type: tensor<1x28x28x192xi8>, weights: 2496, flops: 2709504, <<: *int8}
    - {name: block6/project, op: tfl.conv_2d, inputs: [block6/depthwise], type: tensor<1x28x28x64xi8>, weights: 12544, flops: 19267584, <<: *int8}

    - {name: block7/expand, op: tfl.conv_2d, inputs: [block6/project], type: tensor<1x28x28x384xi8>, weights: 26112, flops: 38535168, <<: *int8}
    - {name: block7/depthwise, op: tfl.depthwise_conv_2d, inputs: [block7/expand], type: tensor<1x28x28x384xi8>, weights: 4992, flops: 5419008, <<: *int8}
    - {name: block7/project, op: tfl.conv_2d, inputs: [block7/depthwise], type: tensor<1x28x28x64xi8>, weights: 24832, flops: 38535168, <<: *int8}
    - {name: block7/add, op: tfl.add, inputs: [block6/project, block7/project], type: tensor<1x28x28x64xi8>, <<: *int8}

    - {name: block8/expand, op: tfl.conv_2d, inputs: [block7/add], type: tensor<1x28x28x384xi8>, weights: 26112, flops: 38535168, <<: *int8}
    - {name: block8/depthwise, op: tfl.depthwise_conv_2d, inputs: [block8/expand], type: tensor<1x28x28x384xi8>, weights: 4992, flops: 5419008, <<: *int8}
    - {name: block8/project, op: tfl.conv_2d, inputs: [block8/depthwise], type: tensor<1x28x28x64xi8>, weights: 24832, flops: 38535168, <<: *int8}
    - {name: block8/add, op: tfl.add, inputs: [block7/add, block8/project], type: tensor<1x28x28x64xi8>, <<: *int8}

    - {name: block9/expand, op: tfl.conv_2d, inputs: [block8/add], type: tensor<1x28x28x384xi8>, weights: 26112, flops: 38535168, <<: *int8}
    - {name: block9/depthwise, op: tfl.depthwise_conv_2d, inputs: [block9/expand], type: tensor<1x28x28x384xi8>, weights: 4992, flops: 5419008, <<: *int8}
    - {name: block9/project, op: tfl.conv_2d, inputs: [block9/depthwise], type: tensor<1x28x28x64xi8>, weights: 24832, flops: 38535168, <<: *int8}
    - {name: block9/add, op: tfl.add, inputs: [block8/add, block9/project], type: tensor<1x28x28x64xi8>, <<: *int8}

    - {name: block10/expand, op: tfl.conv_2d, inputs: [block9/add], type: tensor<1x28x28x384xi8>, weights: 26112, flops: 38535168, <<: *int8}
    - {name: block10/depthwise, op: tfl.depthwise_conv_2d, inputs: [block10/expand], type: tensor<1x28x28x384xi8>, weights: 4992, flops: 5419008, <<: *int8}
    - {name: block10/project, op: tfl.conv_2d, inputs: [block10/depthwise], type: tensor<1x28x28x96xi8>, weights: 37248, flops: 57802752, <<: *int8}

    - {name: block11/expand, op: tfl.conv_2d, inputs: [block10/project], type: tensor<1x28x28x576xi8>, weights: 57600, flops: 86704128, <<: *int8}
    - {name: block11/depthwise, op: tfl.depthwise_conv_2d, inputs: [block11/expand], type: tensor<1x28x28x576xi8>, weights: 7488, flops: 8128512, <<: *int8}
    - {name: block11/project, op: tfl.conv_2d, inputs: [block11/depthwise], type: tensor<1x28x28x96xi8>, weights: 55680, flops: 86704128, <<: *int8}
    - {name: block11/add, op: tfl.add, inputs: [block10/project, block11/project], type: tensor<1x28x28x96xi8>, <<: *int8}

    - {name: block12/expand, op: tfl.conv_2d, inputs: [block11/add], type: tensor<1x28x28x576xi8>, weights: 57600, flops: 86704128, <<: *int8}
    - {name: block12/depthwise, op: tfl.depthwise_conv_2d, inputs: [block12/expand], type: tensor<1x28x28x576xi8>, weights: 7488, flops: 8128512, <<: *int8}
    - {name: block12/project, op: tfl.conv_2d, inputs: [block12/depthwise], type: tensor<1x28x28x96xi8>, weights: 55680, flops: 86704128, <<: *int8}
    - {name: block12/add, op: tfl.add, inputs: [block11/add, block12/project], type: tensor<1x28x28x96xi8>, <<: *int8}

    - {name: block13/expand, op: tfl.conv_2d, inputs: [block12/add], type: tensor<1x28x28x576xi8>, weights: 57600, flops: 86704128, <<: *int8}
    - {name: block13/depthwise, op: tfl.depthwise_conv_2d, inputs: [block13/expand], type: tensor<1x14x14x576xi8>, weights: 7488, flops: 2032128, <<: *int8}
    - {name: block13/project, op: tfl.conv_2d, inputs: [block13/depthwise], type: tensor<1x14x14x160xi8>, weights: 92800, flops: 36126720, <<: *int8}

    - {name: block14/expand, op: tfl.conv_2d, inputs: [block13/project], type: tensor<1x14x14x960xi8>, weights: 157440, flops: 60211200, <<: *int8}
    - {name: block14/depthwise, op: tfl.depthwise_conv_2d, inputs: [block14/expand], type: tensor<1x14x14x960xi8>, weights: 12480, flops: 3386880, <<: *int8}
    - {name: block14/project, op: tfl.conv_2d, inputs: [block14/depthwise], type: tensor<1x14x14x160xi8>, weights: 154240, flops: 60211200, <<: *int8}
    - {name: block14/add, op: tfl.add, inputs: [block13/project, block14/project], type: tensor<1x14x14x160xi8>, <<: *int8}

    - {name: block15/expand, op: tfl.conv_2d, inputs: [block14/add], type: tensor<1x14x14x960xi8>, weights: 157440, flops: 60211200, <<: *int8}
    - {name: block15/depthwise, op: tfl.depthwise_conv_2d, inputs: [block15/expand], type: tensor<1x14x14x960xi8>, weights: 12480, flops: 3386880, <<: *int8}
    - {name: block15/project, op: tfl.conv_2d, inputs: [block15/depthwise], type: tensor<1x14x14x160xi8>, weights: 154240, flops: 60211200, <<: *int8}
    - {name: block15/add, op: tfl.add, inputs: [block14/add, block15/project], type: tensor<1x14x14x160xi8>, <<: *int8}

    - {name: block16/expand, op: tfl.conv_2d, inputs: [block15/add], type: tensor<1x14x14x960xi8>, weights: 157440, flops: 60211200, <<: *int8}
    - {name: block16/depthwise, op: tfl.depthwise_conv_2d, inputs: [block16/expand], type: tensor<1x14x14x960xi8>, weights: 12480, flops: 3386880, <<: *int8}
    - {name: block16/project, op: tfl.conv_2d, inputs: [block16/depthwise], type: tensor<1x14x14x320xi8>, weights: 308480, flops: 120422400, <<: *int8}

    - {name: head, op: tfl.conv_2d, inputs: [block16/project], type: tensor<1x14x14x1280xi8>, weights: 414720, flops: 160563200, <<: *int8}
    - {name: pool, op: tfl.mean, inputs: [head], type: tensor<1x1280xi8>, <<: *int8}
    - {name: logits, op: tfl.fully_connected, inputs: [pool], type: tensor<1x1000xi8>, weights: 1284000, flops: 2560000, <<: *int8}

    # The scores are floats again.
    - {name: dequantize, op: tfl.dequantize, inputs: [logits], type: tensor<1x1000xf32>, <<: *int8}
    - {name: softmax, op: tfl.softmax, inputs: [dequantize], type: tensor<1x1000xf32>}
    - {name: top5, op: tfl.topk_v2, inputs: [softmax], type: [tensor<1x5xf32>, tensor<1x5xi32>]}
  outputs: [top5, "top5:1"]
