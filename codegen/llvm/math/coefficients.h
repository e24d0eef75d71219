// Written by tools/fit_coefficients.py. Polynomials begin with their constant term.
#pragma once

#include "codegen/llvm/math/polynomial.h"

// clang-format off
namespace plait::codegen::math {

// ln 2, as a sum of positive parts.
inline constexpr double kLn2PartsF32[] = {
    0x1.62e42ep-1, 0x1.efa39ep-25};
inline constexpr double kLn2PartsF64[] = {
    0x1.62e42fefa39efp-1, 0x1.abc9e3b39803fp-56};
inline constexpr Coefficients kLn2Parts = {kLn2PartsF32, kLn2PartsF64};

// log10 2, as a sum of positive parts.
inline constexpr double kLog10Of2PartsF32[] = {
    0x1.344134p-2, 0x1.09f79ep-26};
inline constexpr double kLog10Of2PartsF64[] = {
    0x1.34413509f79fep-2, 0x1.e623e2566b02dp-55};
inline constexpr Coefficients kLog10Of2Parts = {kLog10Of2PartsF32, kLog10Of2PartsF64};

// pi / 2, as a sum of positive parts.
inline constexpr double kHalfPiPartsF32[] = {
    0x1.921fb4p+0, 0x1.4442dp-24, 0x1.846988p-48};
inline constexpr double kHalfPiPartsF64[] = {
    0x1.921fb54442d18p+0, 0x1.1a62633145c06p-54, 0x1.c1cd129024e08p-107};
inline constexpr Coefficients kHalfPiParts = {kHalfPiPartsF32, kHalfPiPartsF64};

// e^r = 1 + r P(r), with relative errors of 2^-23.3 and 2^-56.2.
inline constexpr double kExpF32[] = {
    0x1.fffff6p-1, 0x1.fffdc6p-2, 0x1.555a6cp-3, 0x1.573a6cp-5, 0x1.0fa826p-7};
inline constexpr double kExpF64[] = {
    0x1p+0, 0x1.000000000000bp-1, 0x1.55555555554b3p-3, 0x1.555555555017bp-5, 0x1.111111112f886p-7,
    0x1.6c16c185604dbp-10, 0x1.a01a0111be33p-13, 0x1.a019974ce0e18p-16, 0x1.71df48d27a3bfp-19,
    0x1.28afa59f1f578p-22, 0x1.ad5989eb443dep-26};
inline constexpr Coefficients kExp = {kExpF32, kExpF64};

// 2^r = 1 + r P(r), with relative errors of 2^-23.1 and 2^-55.0.
inline constexpr double kExp2F32[] = {
    0x1.62e42ap-1, 0x1.ebf9bcp-3, 0x1.c6b752p-5, 0x1.3cea86p-7, 0x1.5bba1cp-10};
inline constexpr double kExp2F64[] = {
    0x1.62e42fefa39efp-1, 0x1.ebfbdff82c5a4p-3, 0x1.c6b08d7049fe8p-5, 0x1.3b2ab6fba011ap-7,
    0x1.5d87fe78cd6a6p-10, 0x1.4309130ed8a73p-13, 0x1.ffcbfba98cb72p-17, 0x1.62bfc79da796bp-20,
    0x1.b5267cc922583p-24, 0x1.e61b4efc31946p-28, 0x1.e79bd6541c971p-32};
inline constexpr Coefficients kExp2 = {kExp2F32, kExp2F64};

// e^r - 1 = r + r^2 P(r), with relative errors of 2^-25.8 and 2^-59.9.
inline constexpr double kExpm1F32[] = {
    0x1.fffffep-2, 0x1.5554bp-3, 0x1.555674p-5, 0x1.122776p-7, 0x1.6becp-10};
inline constexpr double kExpm1F64[] = {
    0x1p-1, 0x1.5555555555559p-3, 0x1.555555555553fp-5, 0x1.111111110f6dap-7, 0x1.6c16c16c1f07p-10,
    0x1.a01a01afd3d07p-13, 0x1.a01a017bc93bp-16, 0x1.71ddf87ee2929p-19, 0x1.27e536269ef47p-22,
    0x1.af5e74be23b2ep-26, 0x1.1ee88f77d823p-29};
inline constexpr Coefficients kExpm1 = {kExpm1F32, kExpm1F64};

// ln(1 + r) = r + r^2 P(r), with relative errors of 2^-24.7 and 2^-56.2.
inline constexpr double kLog1pF32[] = {
    -0x1.000014p-1, 0x1.5555e6p-2, -0x1.ffdd9ep-3, 0x1.99216ep-3, -0x1.588802p-3, 0x1.32decap-3,
    -0x1.ee46dep-4, 0x1.bb72fp-5};
inline constexpr double kLog1pF64[] = {
    -0x1.ffffffffffffbp-2, 0x1.55555555555c4p-2, -0x1.0000000000dc7p-2, 0x1.99999999896a4p-3,
    -0x1.55555553fda5dp-3, 0x1.24924929f7099p-3, -0x1.000000780b7adp-3, 0x1.c71c70eddba83p-4,
    -0x1.99996e0a9466dp-4, 0x1.745ce36df1e9cp-4, -0x1.5559832cccacdp-4, 0x1.3b1ff6f0c4e1cp-4,
    -0x1.2463c3294b45dp-4, 0x1.101196034e16ap-4, -0x1.ffef11e61fe79p-5, 0x1.f2aaa4eea54ebp-5,
    -0x1.e9a77e5e8e9e3p-5, 0x1.9fb043f1aa79fp-5, -0x1.e0eb4d9055f98p-6, 0x1.07fd85a48be95p-7};
inline constexpr Coefficients kLog1p = {kLog1pF32, kLog1pF64};

// sinh r = r + r^3 P(r^2), with relative errors of 2^-25.2 and 2^-56.6.
inline constexpr double kSinhF32[] = {
    0x1.555598p-3, 0x1.10f77cp-7, 0x1.ab3c62p-13};
inline constexpr double kSinhF64[] = {
    0x1.5555555555556p-3, 0x1.11111111110a6p-7, 0x1.a01a01a02899bp-13, 0x1.71de3a465b37cp-19,
    0x1.ae64671b05651p-26, 0x1.611a5624ddb7fp-33, 0x1.b4c7588e3d4b9p-41};
inline constexpr Coefficients kSinh = {kSinhF32, kSinhF64};

// tanh r = r + r^3 P(r^2), with relative errors of 2^-32.0 and 2^-57.5.
inline constexpr double kTanhF32[] = {
    -0x1.55554ep-2, 0x1.1105ccp-3, -0x1.aff09ap-5};
inline constexpr double kTanhF64[] = {
    -0x1.55555555554bdp-2, 0x1.11111110e0b9dp-3, -0x1.ba1ba11713173p-5, 0x1.664eca007b02dp-6,
    -0x1.223c7dcd1e5cap-7, 0x1.c385959424b8bp-9};
inline constexpr Coefficients kTanh = {kTanhF32, kTanhF64};

// sin r = r + r^3 P(r^2), with relative errors of 2^-27.7 and 2^-56.6.
inline constexpr double kSinF32[] = {
    -0x1.555544p-3, 0x1.1106d4p-7, -0x1.9920c2p-13};
inline constexpr double kSinF64[] = {
    -0x1.5555555555547p-3, 0x1.111111110f529p-7, -0x1.a01a019ba67b4p-13, 0x1.71de351a0bf77p-19,
    -0x1.ae5e1c507982p-26, 0x1.5d7d6afcdf333p-33};
inline constexpr Coefficients kSin = {kSinF32, kSinF64};

// cos r = 1 + r^2 P(r^2), with relative errors of 2^-28.0 and 2^-57.1.
inline constexpr double kCosF32[] = {
    -0x1p-1, 0x1.55553ap-5, -0x1.6c0754p-10, 0x1.98f224p-16};
inline constexpr double kCosF64[] = {
    -0x1p-1, 0x1.5555555555535p-5, -0x1.6c16c16c13681p-10, 0x1.a01a019ac3a88p-16, -0x1.27e4f6e6f9f82p-22,
    0x1.1ee94162da39ep-29, -0x1.8f5fd8adf295p-37};
inline constexpr Coefficients kCos = {kCosF32, kCosF64};

// atan r = r + r^3 P(r^2), with relative errors of 2^-25.7 and 2^-54.9.
inline constexpr double kAtanF32[] = {
    -0x1.5554dcp-2, 0x1.9978f4p-3, -0x1.230adep-3, 0x1.b4e142p-4, -0x1.3556eap-4, 0x1.61fe52p-5,
    -0x1.0c2caap-6, 0x1.7ed35cp-9};
inline constexpr double kAtanF64[] = {
    -0x1.5555555555526p-2, 0x1.999999999554dp-3, -0x1.249249237e35bp-3, 0x1.c71c717f9842bp-4,
    -0x1.745d11ab2e39ep-4, 0x1.3b1366787805p-4, -0x1.110e502fa2368p-4, 0x1.e1bb9bef3fba3p-5,
    -0x1.ae5e47a2fa243p-5, 0x1.82da4f179a865p-5, -0x1.59a2aebc31eap-5, 0x1.2c2bd4200d80dp-5,
    -0x1.e9f267c32cc65p-6, 0x1.6833cc73543b5p-6, -0x1.c77f88e2dd0c5p-7, 0x1.d7a2f11e9e1b5p-8,
    -0x1.7a237b2ecae51p-9, 0x1.b3dc7aa8260efp-11, -0x1.3f1cc28004a9ep-13, 0x1.bbc5bdbacc947p-17};
inline constexpr Coefficients kAtan = {kAtanF32, kAtanF64};

// erf r = r + r P(r^2), with relative errors of 2^-24.1 and 2^-54.6.
inline constexpr double kErfNearZeroF32[] = {
    0x1.06eba2p-3, -0x1.812674p-2, 0x1.ce0944p-4, -0x1.b5a35cp-6, 0x1.4246cap-8, -0x1.273f82p-11};
inline constexpr double kErfNearZeroF64[] = {
    0x1.06eba8214db68p-3, -0x1.812746b0379bdp-2, 0x1.ce2f21a040d15p-4, -0x1.b82ce311fa928p-6,
    0x1.565bccf92b0c6p-8, -0x1.c02db03dd2e37p-11, 0x1.f9a2baa8ae20cp-14, -0x1.f4ca4d6b652fap-17,
    0x1.b97fd3bbbb2ecp-20, -0x1.5c072663115fap-23, 0x1.d71b0c3c1d9p-27, -0x1.abae42f0b2a13p-31};
inline constexpr Coefficients kErfNearZero = {kErfNearZeroF32, kErfNearZeroF64};

// erf(1 + r) = 1 - 2^P(r), with relative errors of 2^-25.3 and 2^-54.0.
inline constexpr double kErfTailF32[] = {
    -0x1.558eaep+1, -0x1.e752c6p+1, -0x1.376d34p+0, -0x1.e5148p-5, 0x1.ab977p-7, -0x1.b58562p-10};
inline constexpr double kErfTailF64[] = {
    -0x1.558eada6637f3p+1, -0x1.e75328fe78b9dp+1, -0x1.37627e9b61749p+0, -0x1.eb31367b6837bp-5,
    0x1.da5762447a3b7p-7, -0x1.7603ab98414d1p-9, 0x1.66fbbc42bd23p-12, 0x1.3ec2bd3de29f9p-15,
    -0x1.4a2e8b4357e5p-15, 0x1.d9e41324619f5p-17, -0x1.b4358f6ff78bap-19, 0x1.c9546edf168cp-22,
    0x1.b08746a22e50cp-27, -0x1.5d6f54211bd9fp-26, 0x1.423c0c88c783bp-28, -0x1.24458882224bp-31,
    0x1.c1480435387d2p-36};
inline constexpr Coefficients kErfTail = {kErfTailF32, kErfTailF64};

// In f32, erf(i * kErfPieceWidth + r) is the sum over k of kErfPieces[k][i] r^k.
inline constexpr double kErfPieceWidth = 0x1.1p-2;
inline constexpr double kErfPieces[6][16] = {
    {
        0x0p+0, 0x1.2bd9dap-2, 0x1.1855a6p-1, 0x1.7b0058p-1, 0x1.bbef1p-1, 0x1.e11a3ep-1, 0x1.f39bc2p-1,
        0x1.fb9f6p-1, 0x1.fea422p-1, 0x1.ffa14ap-1, 0x1.ffe96ap-1, 0x1.fffb4ap-1, 0x1.ffff24p-1, 0x1.ffffdep-1,
        0x1.fffffcp-1, 0x1p+0},
    {
        0x1.20dd76p+0, 0x1.0d2fa8p+0, 0x1.b3abp-1, 0x1.32282p-1, 0x1.75a91cp-2, 0x1.8c0732p-3, 0x1.6c7e62p-4,
        0x1.2351cp-5, 0x1.94624ap-7, 0x1.e7744ap-9, 0x1.fe41e6p-11, 0x1.cfd4eap-13, 0x1.6e23e2p-15,
        0x1.f5f924p-18, 0x1.2ad046p-20, 0x1.34ef62p-23},
    {
        0x1.4467d8p-22, -0x1.1e00bcp-2, -0x1.cee376p-2, -0x1.e7eefep-2, -0x1.8d0428p-2, -0x1.06fdccp-2,
        -0x1.22762ap-3, -0x1.0ed6ep-4, -0x1.ada726p-6, -0x1.234ffap-7, -0x1.52cb6p-9, -0x1.52b956p-11,
        -0x1.23a352p-13, -0x1.b10b9ep-16, -0x1.1585a4p-18, -0x1.3349ccp-21},
    {
        -0x1.812ba8p-2, -0x1.344b22p-2, -0x1.fa153cp-4, 0x1.b8d036p-5, 0x1.39528p-3, 0x1.4db2f8p-3, 0x1.efbb2ap-4,
        0x1.1f2daap-4, 0x1.0ea5e8p-5, 0x1.a7af0ep-7, 0x1.16bd5ap-8, 0x1.369e38p-10, 0x1.26a9ap-12, 0x1.dda69p-15,
        0x1.4ba95ep-17, 0x1.8b6556p-20},
    {
        0x1.43d20cp-12, 0x1.0e4bep-3, 0x1.752ebap-3, 0x1.1840dcp-3, 0x1.8b2b82p-5, -0x1.688496p-6, -0x1.8f5ee8p-5,
        -0x1.6062ccp-5, -0x1.b0ac18p-6, -0x1.9c00a2p-7, -0x1.3d62f8p-8, -0x1.942d0cp-10, -0x1.aed146p-12,
        -0x1.838598p-14, -0x1.27d092p-16, -0x1.80d2ccp-19},
    {
        0x1.c619d4p-4, 0x1.3ba292p-4, -0x1.016e36p-10, -0x1.e45454p-5, -0x1.0dd6b6p-4, -0x1.2e5956p-5,
        -0x1.53e32ep-8, 0x1.64387cp-7, 0x1.974aacp-7, 0x1.088846p-7, 0x1.f69dc4p-9, 0x1.77a9dp-10, 0x1.c8789cp-12,
        0x1.cb07e8p-14, 0x1.824abcp-16, 0x1.1214b4p-18}};

}  // namespace plait::codegen::math
// clang-format on
