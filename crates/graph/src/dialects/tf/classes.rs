//! The class of each `tf` op. An op without one is taken to have effects, and only a host runs it.

use crate::dialects::Classes;
use crate::ops::Class::*;

pub(super) const CLASSES: Classes = &[
    (
        Conv,
        "Conv Conv2D Conv2DBackpropFilter Conv2DBackpropInput Conv3D Conv3DBackpropFilterV2 Conv3DBackpropInputV2 \
         XlaConv XlaConvV2 _FusedConv2D",
    ),
    (Depthwise, "DepthwiseConv2dNative DepthwiseConv2dNativeBackpropFilter DepthwiseConv2dNativeBackpropInput"),
    (
        Matmul,
        "BatchMatMul BatchMatMulV2 BatchMatMulV3 Cholesky Einsum MatMul MatrixInverse MatrixSolve \
         MatrixTriangularSolve Qr SelfAdjointEigV2 SparseMatMul Svd XlaDot XlaDotV2 XlaEinsum _FusedMatMul",
    ),
    (
        Pool,
        "AvgPool AvgPool3D AvgPool3DGrad AvgPoolGrad MaxPool MaxPool3D MaxPool3DGrad MaxPoolGrad MaxPoolGradV2 \
         MaxPoolV2 XlaReduceWindow XlaSelectAndScatter",
    ),
    (
        Reduce,
        "All Any ArgMax ArgMin BiasAddGrad Bincount Cumprod Cumsum CumulativeLogsumexp DenseBincount EuclideanNorm \
         InTopKV2 L2Loss Max Mean Min Prod SegmentMaxV2 SegmentMinV2 SegmentProdV2 SegmentSumV2 SparseSegmentMean \
         SparseSegmentSqrtN SparseSegmentSum Sum UnsortedSegmentMax UnsortedSegmentMin UnsortedSegmentProd \
         UnsortedSegmentSum XlaReduce XlaVariadicReduce XlaVariadicReduceV2",
    ),
    (
        Normalization,
        "FusedBatchNorm FusedBatchNormGrad FusedBatchNormGradV2 FusedBatchNormGradV3 FusedBatchNormV2 FusedBatchNormV3 \
         LRN LRNGrad LogSoftmax Softmax SoftmaxCrossEntropyWithLogits SparseSoftmaxCrossEntropyWithLogits",
    ),
    (
        Elementwise,
        "Abs Acos Acosh Add AddN AddV2 AdjustContrastv2 AdjustHue AdjustSaturation Angle ApproximateEqual Asin Asinh \
         Atan Atan2 Atanh BesselI0e BesselI1e Betainc BiasAdd BiasAddV1 BitwiseAnd BitwiseOr BitwiseXor Bucketize Cast \
         Ceil CheckNumerics ClipByValue Complex ComplexAbs Conj Cos Cosh Cross Digamma Div DivNoNan EluGrad Equal Erf \
         Erfc Erfinv Exp Expm1 FakeQuantWithMinMaxArgs FakeQuantWithMinMaxVars FakeQuantWithMinMaxVarsPerChannel Floor \
         FloorDiv FloorMod Greater GreaterEqual HSVToRGB Igamma Igammac Imag Inv Invert IsFinite IsInf IsNan \
         LeakyReluGrad LeftShift Less LessEqual Lgamma Log Log1p LogicalAnd LogicalNot LogicalOr Maximum Minimum Mod \
         Mul MulNoNan Ndtri Neg NextAfter NotEqual Polygamma PopulationCount Pow QuantizeAndDequantizeV2 \
         QuantizeAndDequantizeV3 QuantizeAndDequantizeV4 RGBToHSV Real RealDiv Reciprocal ReciprocalGrad Relu6Grad \
         ReluGrad RightShift Rint Round Rsqrt RsqrtGrad Select SelectV2 SeluGrad SigmoidGrad Sign Sin Sinh \
         SoftplusGrad SoftsignGrad Sqrt SqrtGrad Square SquaredDifference Sub Tan TanhGrad ToBool TruncateDiv \
         TruncateMod Xdivy XlaReducePrecision Xlog1py Xlogy Zeta",
    ),
    (Activation, "Elu LeakyRelu Relu Relu6 Selu Sigmoid Softplus Softsign Tanh"),
    (Quantize, "Dequantize UniformDequantize UniformQuantize UniformRequantize XlaDequantize"),
    (Resize, "ResizeBilinear ResizeBilinearGrad ResizeNearestNeighbor"),
    (
        Movement,
        "BatchToSpace BatchToSpaceND BroadcastArgs BroadcastGradientArgs BroadcastTo Concat ConcatOffset ConcatV2 \
         ConjugateTranspose DataFormatDimMap DataFormatVecPermute DepthToSpace Diag DiagPart DynamicPartition \
         DynamicStitch Empty EmptyTensorList ExtractImagePatches Fill InvertPermutation LinSpace ListDiff \
         MatrixBandPart MatrixDiag MatrixDiagPart MatrixDiagPartV2 MatrixDiagPartV3 MatrixDiagV2 MatrixDiagV3 \
         MatrixSetDiag MatrixSetDiagV2 MatrixSetDiagV3 MirrorPad MirrorPadGrad OneHot OnesLike Pack Pad PadV2 \
         ParallelDynamicStitch Range Reverse ReverseSequence ReverseV2 Roll ScatterNd SpaceToBatch SpaceToBatchND \
         SpaceToDepth SparseToDense Split SplitV StridedSliceGrad TensorListConcatV2 TensorListElementShape \
         TensorListFromTensor TensorListGather TensorListGetItem TensorListLength TensorListPopBack TensorListPushBack \
         TensorListReserve TensorListSetItem TensorListSplit TensorListStack TensorScatterAdd TensorScatterMax \
         TensorScatterMin TensorScatterSub TensorScatterUpdate TensorStridedSliceUpdate Tile Transpose Unpack \
         UnravelIndex Where XlaDynamicUpdateSlice XlaPad XlaScatter ZerosLike",
    ),
    (
        Reshape,
        "Bitcast EnsureShape ExpandDims Identity IdentityN NoOp PlaceholderWithDefault PreventGradient Reshape \
         Snapshot Squeeze StopGradient TPUReplicatedInput TPUReplicatedOutput XlaOptimizationBarrier XlaSharding",
    ),
    (Slice, "Slice StridedSlice XlaDynamicSlice"),
    (Gather, "Gather GatherNd GatherV2 XlaGather"),
    (Shape, "Rank Shape ShapeN Size"),
    (
        Sort,
        "ApproxTopK LowerBound NonMaxSuppressionV3 NonMaxSuppressionV4 TopKV2 Unique UniqueV2 UpperBound \
         XlaKeyValueSort XlaSort XlaVariadicSort",
    ),
    (Fft, "FFT FFT2D FFT3D IFFT IFFT2D IFFT3D IRFFT IRFFT2D IRFFT3D RFFT RFFT2D RFFT3D"),
    (
        Random,
        "Multinomial ParameterizedTruncatedNormal RandomShuffle RandomStandardNormal RandomUniform RandomUniformInt \
         RngReadAndSkip StatelessMultinomial StatelessRandomGetAlg StatelessRandomGetKeyCounter \
         StatelessRandomGetKeyCounterAlg StatelessRandomNormal StatelessRandomNormalV2 StatelessRandomUniform \
         StatelessRandomUniformFullIntV2 StatelessRandomUniformInt StatelessRandomUniformIntV2 \
         StatelessRandomUniformV2 StatelessTruncatedNormal StatelessTruncatedNormalV2 TruncatedNormal \
         XlaRngBitGenerator",
    ),
    (
        Resource,
        "AssignAddVariableOp AssignSubVariableOp AssignVariableOp HashTableV2 InitializeTableV2 LookupTableExportV2 \
         LookupTableFindV2 LookupTableImportV2 LookupTableInsertV2 LookupTableSizeV2 MutableHashTableV2 ReadVariableOp \
         ResourceApplyAdaMax ResourceApplyAdadelta ResourceApplyAdagrad ResourceApplyAdagradV2 ResourceApplyAdam \
         ResourceApplyCenteredRMSProp ResourceApplyFtrl ResourceApplyFtrlV2 ResourceApplyGradientDescent \
         ResourceApplyKerasMomentum ResourceApplyMomentum ResourceApplyRMSProp ResourceGather ResourceScatterAdd \
         ResourceScatterDiv ResourceScatterMax ResourceScatterMin ResourceScatterMul ResourceScatterNdAdd \
         ResourceScatterNdSub ResourceScatterNdUpdate ResourceScatterSub ResourceScatterUpdate \
         ResourceStridedSliceAssign StackCloseV2 StackPopV2 StackPushV2 StackV2 TensorArrayCloseV3 TensorArrayConcatV3 \
         TensorArrayGatherV3 TensorArrayGradV3 TensorArrayReadV3 TensorArrayScatterV3 TensorArraySizeV3 \
         TensorArraySplitV3 TensorArrayV3 TensorArrayWriteV3 VarHandleOp VarIsInitializedOp VariableShape",
    ),
    (
        String,
        "AsString ReduceJoin RegexFullMatch RegexReplace StaticRegexFullMatch StaticRegexReplace StringFormat \
         StringJoin StringLength StringLower StringSplit StringSplitV2 StringStrip StringToHashBucket \
         StringToHashBucketFast StringToHashBucketStrong StringToNumber StringUpper Substr",
    ),
    (Control, "If IfRegion While WhileRegion Case CaseRegion PartitionedCall StatefulPartitionedCall"),
    (Constant, "Const"),
];

/// The ops that take a resource and leave it as it is.
pub(super) const READERS: [&str; 10] = [
    "ReadVariableOp",
    "ResourceGather",
    "VarIsInitializedOp",
    "VariableShape",
    "LookupTableFindV2",
    "LookupTableSizeV2",
    "LookupTableExportV2",
    "TensorArrayReadV3",
    "TensorArraySizeV3",
    "TensorArrayGatherV3",
];
