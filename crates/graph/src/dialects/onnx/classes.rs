//! The class of each ONNX op that opplace knows.

use crate::dialects::Classes;
use crate::ops::Class::*;

pub(super) const STANDARD: Classes = &[
    (Conv, "Conv ConvInteger QLinearConv ConvTranspose DeformConv"),
    (Matmul, "MatMul MatMulInteger QLinearMatMul Gemm Einsum Attention"),
    (Recurrent, "LSTM GRU RNN"),
    (Pool, "MaxPool AveragePool LpPool GlobalAveragePool GlobalMaxPool GlobalLpPool"),
    (
        Reduce,
        "ReduceSum ReduceMean ReduceMax ReduceMin ReduceProd ReduceL1 ReduceL2 ReduceLogSum ReduceLogSumExp \
         ReduceSumSquare ArgMax ArgMin CumSum CumProd LogCumSumExp Det NegativeLogLikelihoodLoss \
         SoftmaxCrossEntropyLoss",
    ),
    (
        Normalization,
        "Softmax LogSoftmax Hardmax BatchNormalization InstanceNormalization LayerNormalization GroupNormalization \
         RMSNormalization SimplifiedLayerNormalization LpNormalization MeanVarianceNormalization LRN",
    ),
    (
        Elementwise,
        "Add Sub Mul Div Mod Pow Max Min Sum Mean Abs Neg Sign Sqrt Reciprocal Exp Expm1 Log Log1p Erf Floor Ceil \
         Round Sin Cos Tan Asin Acos Atan Sinh Cosh Asinh Acosh Atanh Equal Less LessOrEqual Greater GreaterOrEqual \
         And Or Xor Not IsInf IsNaN BitShift BitwiseAnd BitwiseOr BitwiseXor BitwiseNot Where Cast CastLike \
         RotaryEmbedding",
    ),
    (
        Activation,
        "Relu LeakyRelu PRelu ThresholdedRelu Clip Elu Celu Selu Gelu Mish Swish HardSwish Sigmoid HardSigmoid Tanh \
         Softplus Softsign Shrink SwiGLU GeGLU",
    ),
    (Quantize, "QuantizeLinear DequantizeLinear DynamicQuantizeLinear"),
    (Resize, "Resize Upsample GridSample AffineGrid RoiAlign MaxRoiPool"),
    (
        Movement,
        "Concat Split Transpose Pad Tile Expand ConstantOfShape Range EyeLike OneHot Trilu DepthToSpace SpaceToDepth \
         ReverseSequence Scatter ScatterElements ScatterND TensorScatter NonZero Compress CenterCropPad Col2Im \
         MaxUnpool BlackmanWindow HammingWindow HannWindow MelWeightMatrix",
    ),
    // At inference a dropout hands its input on.
    (Reshape, "Reshape Flatten Squeeze Unsqueeze Identity Dropout BitCast"),
    (Slice, "Slice"),
    (Gather, "Gather GatherElements GatherND"),
    (Shape, "Shape Size"),
    (Sort, "TopK Unique NonMaxSuppression"),
    (Fft, "DFT STFT"),
    (Random, "RandomNormal RandomNormalLike RandomUniform RandomUniformLike Bernoulli Multinomial"),
    (Control, "If Loop Scan"),
    (Constant, "Constant NoValue"),
];

/// ONNX Runtime's own, in the domain `com.microsoft`.
pub(super) const CONTRIBUTED: Classes = &[
    (Conv, "FusedConv"),
    (
        Matmul,
        "FusedMatMul FusedGemm QGemm MatMulNBits MatMulIntegerToFloat DynamicQuantizeMatMul Attention QAttention \
         MultiHeadAttention GroupQueryAttention",
    ),
    (Recurrent, "DynamicQuantizeLSTM"),
    (Pool, "QLinearAveragePool QLinearGlobalAveragePool"),
    (Normalization, "SkipLayerNormalization SkipSimplifiedLayerNormalization GroupNorm QLinearSoftmax"),
    (Elementwise, "QLinearAdd QLinearMul BiasAdd RotaryEmbedding"),
    (Activation, "Gelu FastGelu BiasGelu QuickGelu QLinearSigmoid QLinearLeakyRelu"),
    (Quantize, "QuantizeLinear DequantizeLinear"),
    (Movement, "QLinearConcat"),
    (Gather, "EmbedLayerNormalization"),
];
