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

// 1 / 3, as a sum of positive parts.
inline constexpr double kThirdPartsF32[] = {
    0x1.555554p-2, 0x1.555554p-26};
inline constexpr double kThirdPartsF64[] = {
    0x1.5555555555555p-2, 0x1.5555555555555p-56};
inline constexpr Coefficients kThirdParts = {kThirdPartsF32, kThirdPartsF64};

// The positive root of digamma, as a sum of positive parts.
inline constexpr double kDigammaRootPartsF32[] = {
    0x1.762d86p+0, 0x1.ab5f1ep-27};
inline constexpr double kDigammaRootPartsF64[] = {
    0x1.762d86356be3fp+0, 0x1.b86a722197829p-54};
inline constexpr Coefficients kDigammaRootParts = {kDigammaRootPartsF32, kDigammaRootPartsF64};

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

// e^r - 1 = r + r^2 P(r), with relative errors of 2^-28.8 and 2^-59.9.
inline constexpr double kPreciseExpm1F32[] = {
    0x1p-1, 0x1.555554p-3, 0x1.5554b2p-5, 0x1.11118ap-7, 0x1.6d71f6p-10, 0x1.a032a4p-13};
inline constexpr double kPreciseExpm1F64[] = {
    0x1p-1, 0x1.5555555555559p-3, 0x1.555555555553fp-5, 0x1.111111110f6dap-7, 0x1.6c16c16c1f07p-10,
    0x1.a01a01afd3d07p-13, 0x1.a01a017bc93bp-16, 0x1.71ddf87ee2929p-19, 0x1.27e536269ef47p-22,
    0x1.af5e74be23b2ep-26, 0x1.1ee88f77d823p-29};
inline constexpr Coefficients kPreciseExpm1 = {kPreciseExpm1F32, kPreciseExpm1F64};

// atanh s = s + s^3 / 3 + s^5 P(s^2), with relative errors of 2^-34.3 and 2^-66.0.
inline constexpr double kAtanhTailF32[] = {
    0x1.999a9ep-3, 0x1.241aa2p-3, 0x1.e8da64p-4};
inline constexpr double kAtanhTailF64[] = {
    0x1.9999999999968p-3, 0x1.2492492498cc7p-3, 0x1.c71c71bc81d84p-4, 0x1.745d1bbf8a129p-4,
    0x1.3b1299b164dd6p-4, 0x1.1139f4659dd88p-4, 0x1.dad483d76696bp-5, 0x1.01713b6ef154cp-4};
inline constexpr Coefficients kAtanhTail = {kAtanhTailF32, kAtanhTailF64};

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

// (1 + 2x) e^(x^2) erfc x = 1 + t P(t - 1/2), t = x / (x + 2), with relative errors of 2^-25.5 and 2^-51.8.
inline constexpr double kErfcF32[] = {
    0x1.1ba03ap-1, -0x1.7a9dcp+0, 0x1.a1333p+0, -0x1.44db64p-1, -0x1.dcb89p-2, 0x1.a92eeep-2, 0x1.18bcc2p-2,
    -0x1.b21454p-3, -0x1.a2e092p-3};
inline constexpr double kErfcF64[] = {
    0x1.1ba03889de54fp-1, -0x1.7a9db38f9e759p+0, 0x1.a133a8600a65bp+0, -0x1.44e6292c84857p-1,
    -0x1.dd15b0d362a63p-2, 0x1.aba6f9821b76ap-2, 0x1.1ffdbee523178p-2, -0x1.e56ab444be1p-3,
    -0x1.165f7bb86f651p-2, 0x1.4153b6aaad54fp-4, 0x1.101c7ac156bd4p-2, 0x1.65654d61f9b91p-4,
    -0x1.7e603da14a0bep-3, -0x1.cb23d1544bbc4p-3, 0x1.01edb57197187p-8, 0x1.f02035a41e9dep-3,
    0x1.c4c93cee6e889p-3, -0x1.542c63eeb01ebp-4, -0x1.4ba2e10960b1fp-2, -0x1.113c34b02821fp-3,
    0x1.9127184fa1df1p-3, 0x1.34c854430b3a2p-3, -0x1.784611ffe0338p-7};
inline constexpr Coefficients kErfc = {kErfcF32, kErfcF64};

// erfinv x = x (sqrt(pi) / 2 + w P(w - 25/8)), w = -ln(1 - x^2), with relative errors of 2^-26.0 and 2^-54.8.
inline constexpr double kErfinvMiddleF32[] = {
    0x1.f6f0fep-3, -0x1.c68d2p-10, -0x1.68b0a4p-10, 0x1.aa4cbcp-13, -0x1.61b708p-18, -0x1.72436p-19,
    0x1.d51aa6p-22, -0x1.d09afp-29, -0x1.c61864p-28, 0x1.5a6b36p-31};
inline constexpr double kErfinvMiddleF64[] = {
    0x1.f6f0fe0a1d402p-3, -0x1.c68cde90dc444p-10, -0x1.68af564e32fa7p-10, 0x1.aa46bc94bae03p-13,
    -0x1.62fb9e3c4f543p-18, -0x1.710f9039899d4p-19, 0x1.db9fbe1a45a22p-22, -0x1.ac61b66616f93p-28,
    -0x1.f62ead8bb6298p-28, 0x1.190a30b174be3p-30, 0x1.4446b18e4460ap-37, -0x1.64adae55017b2p-36,
    0x1.48aac46132a84p-39, 0x1.a92b120f11296p-44, -0x1.fa1229eb21825p-45, 0x1.7580c0365dbdp-48,
    0x1.0464b96e9bfa6p-51, -0x1.6d2bedc3df3c5p-53, 0x1.4e2c1d6c6525bp-57, 0x1.3da1c445e52cp-59,
    -0x1.7c6402a28ce9p-62, -0x1.b7a9dfc9d12e8p-67, 0x1.007c576835886p-68};
inline constexpr Coefficients kErfinvMiddle = {kErfinvMiddleF32, kErfinvMiddleF64};

// erfinv x = s + P(s - 4), s = sqrt w, with relative errors of 2^-25.6 and 2^-55.9.
inline constexpr double kErfinvTailF32[] = {
    -0x1.481f94p-3, 0x1.37030ap-7, 0x1.404218p-10, -0x1.f66972p-11, 0x1.2a734ep-13, -0x1.805326p-13,
    0x1.1addfcp-18};
inline constexpr double kErfinvTailF64[] = {
    -0x1.481f8bb2dc159p-3, 0x1.372133eee90cap-7, 0x1.489feee3cdc12p-10, -0x1.bfc3d0116b484p-11,
    0x1.359eeb7d3acb5p-12, -0x1.61bcb202e6c2fp-14, 0x1.660922f835a47p-16, -0x1.334fa6721ce4ap-18,
    0x1.3a7ed7a5c5696p-21, 0x1.510dff9354bdap-23, -0x1.6e4770af017c1p-23, 0x1.6922f76cdf8aep-24,
    -0x1.d192dc154cee1p-26, 0x1.2098769a87d07p-28, 0x1.5f271dc41180ep-30, -0x1.4d621cd2b2701p-30,
    0x1.fb13fe6dd1f74p-32, -0x1.731f691957555p-34, -0x1.deffac8dd6cb2p-37, 0x1.23850fd73c00dp-36,
    -0x1.96696ee8e379ep-38, 0x1.3c3403cd6b503p-41, 0x1.5073077738cdcp-42, -0x1.137998c6bcdd2p-43,
    0x1.3d65e5e8091dp-46, -0x1.e0e5b9625d075p-51};
inline constexpr Coefficients kErfinvTail = {kErfinvTailF32, kErfinvTailF64};

// lgamma x = (x - 1) (x - 2) P(x - 5/2), with relative errors of 2^-26.2 and 2^-53.4.
inline constexpr double kLgammaNearF32[] = {
    0x1.84afep-2, -0x1.31d278p-4, 0x1.462086p-6, -0x1.8a68b2p-8, 0x1.fec9bp-10, -0x1.5aaf7ep-11,
    0x1.e45b26p-13, -0x1.3f069cp-14, 0x1.b6a16p-16, -0x1.0bb0aep-16, 0x1.c15b7ep-18, 0x1.50522ap-20,
    -0x1.89feaap-21, -0x1.be1f5p-21, 0x1.744754p-22};
inline constexpr double kLgammaNearF64[] = {
    0x1.84afe00cddfdfp-2, -0x1.31d26e9323009p-4, 0x1.462044b0afa01p-6, -0x1.8a722dfc5fc03p-8,
    0x1.feef08b0ad54ep-10, -0x1.59511fff3a8aep-11, 0x1.e05c3c78eb864p-13, -0x1.5501ab9266d4ap-14,
    0x1.eb8f65a3f9758p-16, -0x1.667062fb52cabp-17, 0x1.07c8785121273p-18, -0x1.87226787a6497p-20,
    0x1.23a3ff8cb2109p-21, -0x1.b5270a97f7ecbp-23, 0x1.4b169d205fb93p-24, -0x1.f686dcceec58bp-26,
    0x1.659839a201e13p-27, -0x1.06224055e7549p-28, 0x1.3089bdca0eaabp-29, -0x1.0b026c60a3695p-30,
    -0x1.146cc691101d7p-32, 0x1.8249a2e1bf5dcp-33, 0x1.510f17d270008p-32, -0x1.530c6209a884ep-33,
    -0x1.c5ae8ccea7dcdp-34, 0x1.c41e254785e82p-35, 0x1.073b36c196643p-35, -0x1.ee1beae647418p-37,
    -0x1.4dd8904a69ac6p-38, 0x1.2ef012dbf6f09p-39, 0x1.d0e35dfb7d4e2p-42, -0x1.91977afa2920fp-43};
inline constexpr Coefficients kLgammaNear = {kLgammaNearF32, kLgammaNearF64};

// lgamma x = (x - 1/2) (ln x - 1) + (ln 2 pi - 1) / 2 + P(1 / x^2) / x, with relative errors of 2^-26.7 and 2^-57.5.
inline constexpr double kLgammaFarF32[] = {
    0x1.5553bap-4, -0x1.62ca94p-9};
inline constexpr double kLgammaFarF64[] = {
    0x1.55555555551c3p-4, -0x1.6c16c15f9f2a2p-9, 0x1.a019e215d505fp-11, -0x1.3809723a6a42ep-11,
    0x1.b77956a07a157p-11, -0x1.dc1c629e4756ep-10, 0x1.2b8f870af501bp-8, -0x1.0419c8a62f3a1p-7};
inline constexpr Coefficients kLgammaFar = {kLgammaFarF32, kLgammaFarF64};

// digamma x = (x - root) (1 / (root x) + P(x - 3/2)), with relative errors of 2^-24.6 and 2^-53.3.
inline constexpr double kDigammaNearF32[] = {
    0x1.fad2cep-2, -0x1.e9b0a2p-4, 0x1.35dd0ep-5, -0x1.b29552p-7, 0x1.415294p-8, -0x1.e5e682p-10,
    0x1.68dd9p-11, -0x1.29e9fap-12, 0x1.3ba94ep-13, -0x1.8746dap-15, -0x1.2654bep-17, -0x1.d27b8ep-20,
    0x1.5740ecp-17, -0x1.b78e38p-19};
inline constexpr double kDigammaNearF64[] = {
    0x1.fad2ccafff96fp-2, -0x1.e9b0c4a9bddefp-4, 0x1.35dfc7c3f4af6p-5, -0x1.b288668b61b42p-7,
    0x1.40a5ea59769f9p-8, -0x1.e7183375099a7p-10, 0x1.78856e6ed0108p-11, -0x1.265033091df5ep-12,
    0x1.cf7bd9e94191cp-14, -0x1.6ebcf34e7965cp-15, 0x1.2328e90a8a7c1p-16, -0x1.cf5707380d27cp-18,
    0x1.711cbb286169p-19, -0x1.26be84c0543a8p-20, 0x1.d99bc82b3ee2p-22, -0x1.76ee2acf85c8dp-23,
    0x1.1924acf02ac86p-24, -0x1.e4e3fc62f92f3p-26, 0x1.17a1f9e08b77fp-26, -0x1.3bf119b8c97dep-28,
    -0x1.4a5cb5bb060ffp-29, -0x1.65d2296248a45p-32, 0x1.7d09c835ba77fp-29, -0x1.0ba753187e1eep-31,
    -0x1.12025e2dd76fdp-30, 0x1.9e6d79f022d2p-33, 0x1.4d3dd7951f99dp-32, -0x1.45be67ccb7722p-34,
    -0x1.bd53576380f7ep-35, 0x1.eaabf0984bc18p-37, 0x1.44dc1dfceeb22p-38, -0x1.9cca33001ed95p-40};
inline constexpr Coefficients kDigammaNear = {kDigammaNearF32, kDigammaNearF64};

// digamma x = ln x - 1 / (2x) + P(1 / x^2) / x^2, with relative errors of 2^-28.3 and 2^-54.8.
inline constexpr double kDigammaFarF32[] = {
    -0x1.55545ep-4, 0x1.0f8736p-7, -0x1.a7aae4p-9};
inline constexpr double kDigammaFarF64[] = {
    -0x1.555555555312dp-4, 0x1.111110f46b846p-7, -0x1.0410201e2bb04p-8, 0x1.11076070eedc9p-8,
    -0x1.eec8bbbd32adbp-8, 0x1.4d33507e5ec74p-6, -0x1.176494139f801p-4, 0x1.c9eddad652574p-3,
    -0x1.168ebc1f081f7p-1, 0x1.561b2a5d999abp-1};
inline constexpr Coefficients kDigammaFar = {kDigammaFarF32, kDigammaFarF64};

// sin(pi r) / pi = r + r^3 P(r^2), with relative errors of 2^-25.8 and 2^-54.7.
inline constexpr double kSinPiF32[] = {
    -0x1.a51a5ap+0, 0x1.9f994cp-1, -0x1.860946p-3, 0x1.95184cp-6};
inline constexpr double kSinPiF64[] = {
    -0x1.a51a6625307d3p+0, 0x1.9f9cb402bc3f2p-1, -0x1.86a8e4720896p-3, 0x1.ac6805cbdb203p-6,
    -0x1.3381696cde402p-9, 0x1.374695b3312d6p-13, -0x1.d3e335cec803fp-18, 0x1.070f466a9989ap-22};
inline constexpr Coefficients kSinPi = {kSinPiF32, kSinPiF64};

// cos(pi r) = 1 + r^2 P(r^2), with relative errors of 2^-25.2 and 2^-53.0.
inline constexpr double kCosPiF32[] = {
    -0x1.3bd3ccp+2, 0x1.03c1e6p+2, -0x1.55d0bap+0, 0x1.e12f86p-3, -0x1.901bdap-6};
inline constexpr double kCosPiF64[] = {
    -0x1.3bd3cc9be45dcp+2, 0x1.03c1f081b59c8p+2, -0x1.55d3c7e3c1161p+0, 0x1.e1f50681cafe1p-3,
    -0x1.a6d1efeb53f83p-6, 0x1.f9d25db85a66dp-10, -0x1.b696d43f90074p-14, 0x1.168d5c0f60994p-18};
inline constexpr Coefficients kCosPi = {kCosPiF32, kCosPiF64};

// In f32, erf(i * kErfIn16PiecesWidth + r) is the sum over k of kErfIn16Pieces[k][i] r^k.
inline constexpr double kErfIn16PiecesWidth = 0x1.1p-2;
inline constexpr double kErfIn16Pieces[6][16] = {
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

// In f32, erf(i * kErfIn4PiecesWidth + r) is the sum over k of kErfIn4Pieces[k][i] r^k.
inline constexpr double kErfIn4PiecesWidth = 0x1.26p+0;
inline constexpr double kErfIn4Pieces[10][4] = {
    {
        0x0p+0, 0x1.ca930ep-1, 0x1.ff67dp-1, 0x1.ffffdcp-1},
    {
        0x1.20dd76p+0, 0x1.35005p-2, 0x1.7a3ae8p-8, 0x1.08e18cp-17},
    {
        0x1.d25856p-26, -0x1.62deaep-2, -0x1.b25fap-7, -0x1.c83862p-16},
    {
        -0x1.81279ap-2, 0x1.51653ep-3, 0x1.2d0baep-6, 0x1.f5f7c6p-15},
    {
        0x1.6ab628p-16, 0x1.5734aep-6, -0x1.11569p-6, -0x1.8ad15cp-14},
    {
        0x1.cd695ap-4, -0x1.e3c744p-5, 0x1.41b61cp-7, 0x1.d412dp-14},
    {
        0x1.e05b6ep-11, 0x1.12df5ep-6, -0x1.91ff54p-9, -0x1.ac3818p-14},
    {
        -0x1.e2360ap-6, 0x1.194fdep-7, -0x1.65e1e4p-12, 0x1.3a98a2p-14},
    {
        0x1.061234p-8, -0x1.56402ap-8, 0x1.bd78fcp-11, -0x1.8279bap-15},
    {
        0x1.349c3p-9, -0x1.6bec76p-12, -0x1.4e481cp-12, 0x1.2a2c38p-16}};

// The fraction of a turn that is left of 2^(kTurnRowBits (i - 1)) radians is the sum over k of
// kTurns[k][i]. Each part has the next 53 binary places.
inline constexpr int kTurnRowBits = 16;
inline constexpr double kTurns[4][62] = {
    {
        0x1.45f306dc8p-19, 0x1.45f306dc9c88p-3, 0x1.836e4e441529ep-2, 0x1.27220a94fe13ap-1, 0x1.529fc2757d1ep-6,
        0x1.fc2757d1f534cp-2, 0x1.abe8fa9a6ee06p-1, 0x1.f534ddc0db628p-2, 0x1.bb81b6c52b324p-3,
        0x1.b6c52b327887p-3, 0x1.4acc9e21c820fp-1, 0x1.3c439041fe516p-2, 0x1.c820ff28b1d5ep-1,
        0x1.fe5163abdebbcp-2, 0x1.63abdebbc561ap-2, 0x1.ef5de2b0db923p-1, 0x1.e2b0db92371d2p-1,
        0x1.b7246e3a424dcp-2, 0x1.b8e909374b8p-4, 0x1.2126e97003249p-1, 0x1.d2e006492eeap-2, 0x1.924bba82746p-8,
        0x1.2eea09d1921cep-2, 0x1.04e8c90e7f0efp-1, 0x1.921cfe1deb1cap-2, 0x1.fc3bd63962534p-3,
        0x1.eb1cb129a73eep-2, 0x1.62534e7dd1044p-3, 0x1.a73ee88235f52p-2, 0x1.74411afa975dap-1,
        0x1.1afa975da2427p-1, 0x1.2ebb4484e99c6p-2, 0x1.a24274ce38135p-1, 0x1.d338e04d68becp-3,
        0x1.c09ad17df9048p-4, 0x1.5a2fbf209cc8ep-1, 0x1.bf209cc8eb1ccp-1, 0x1.3991d63983532p-2,
        0x1.d639835339f48p-2, 0x1.835339f49c844p-2, 0x1.9cfa4e422fc5dp-1, 0x1.3908bf177bf24p-3,
        0x1.7e2ef7e4a0ecp-4, 0x1.defc941d8ffc4p-1, 0x1.283b1ff897ffcp-2, 0x1.8ffc4bffef02cp-1,
        0x1.2fffbc0b301fcp-3, 0x1.ef02cc07f7978p-1, 0x1.980fef2f118b4p-2, 0x1.f79788c5ad053p-1,
        0x1.88c5ad05368fbp-1, 0x1.ad05368fb69b3p-1, 0x1.368fb69b3f679p-1, 0x1.b69b3f6793e58p-1,
        0x1.3f6793e584dbap-1, 0x1.93e584dba7a31p-1, 0x1.84dba7a31fb34p-1, 0x1.a7a31fb34f2ffp-1,
        0x1.1fb34f2ff516bp-1, 0x1.4f2ff516ba93dp-1, 0x1.f516ba93dd63fp-1, 0x1.7527bac7ebe5ep-2},
    {
        0x1.c882a53f84eaep-55, 0x1.529fc2757d1f5p-54, 0x1.c2757d1f534ddp-54, 0x1.7d1f534ddc0dbp-54,
        0x1.534ddc0db6295p-54, 0x1.dc0db6295993cp-54, 0x1.b6295993c439p-54, 0x1.5993c439041fep-54,
        0x1.c439041fe5163p-54, 0x1.041fe5163abdep-54, 0x1.e5163abdebbc5p-54, 0x1.d5ef5de2b0db8p-57,
        0x1.ebbc561b7246ep-54, 0x1.586dc91b8e908p-56, 0x1.7246e3a424dd2p-54, 0x1.c74849ba5c00cp-55,
        0x1.26e970032497p-57, 0x1.2e006492eea09p-54, 0x1.924bba8274648p-56, 0x1.dd413a32439fcp-55,
        0x1.3a32439fc3bd6p-55, 0x1.21cfe1deb1cb1p-54, 0x1.e1deb1cb129a7p-54, 0x1.63962534e7ddp-55,
        0x1.129a73ee88235p-54, 0x1.cfba208d7d4b8p-56, 0x1.1046bea5d7688p-55, 0x1.5f52ebb4484e9p-54,
        0x1.d768909d338ep-55, 0x1.213a671c09adp-56, 0x1.338e04d68befcp-55, 0x1.026b45f7e4139p-54,
        0x1.45f7e413991d6p-54, 0x1.e413991d63983p-54, 0x1.991d639835339p-54, 0x1.639835339f49cp-54,
        0x1.a99cfa4e422f8p-57, 0x1.9f49c845f8bbdp-54, 0x1.c845f8bbdf928p-54, 0x1.f8bbdf9283b1fp-54,
        0x1.df9283b1ff897p-54, 0x1.0763ff12fffbcp-55, 0x1.ff897ffde0598p-54, 0x1.7ffde05980fefp-54,
        0x1.e05980fef2f11p-54, 0x1.80fef2f118b5ap-54, 0x1.e5e2316b414dap-55, 0x1.18b5a0a6d1f6dp-54,
        0x1.a0a6d1f6d367ep-54, 0x1.a3eda6cfd9e4ep-55, 0x1.a6cfd9e4f9612p-55, 0x1.ecf27cb09b74fp-54,
        0x1.f2c26dd3d18fcp-56, 0x1.36e9e8c7ecd3cp-55, 0x1.e8c7ecd3cbfd4p-55, 0x1.f669e5fea2d75p-54,
        0x1.e5fea2d7527bap-54, 0x1.45aea4f758fd6p-55, 0x1.527bac7ebe5f1p-54, 0x1.ac7ebe5f17b3dp-54,
        0x1.7cbe2f67a0e72p-55, 0x1.17b3d0739f78ap-54},
    {
        0x1.a3ea69bb81b6cp-107, 0x1.a6ee06db14accp-109, 0x1.81b6c52b32788p-107, 0x1.8a5664f10e41p-108,
        0x1.3278872083fcap-107, 0x1.0e4107f9458eap-108, 0x1.07f9458eaf7aep-108, 0x1.458eaf7aef158p-108,
        0x1.57bd778ac36e4p-107, 0x1.778ac36e48dc7p-107, 0x1.86dc91b8e9092p-108, 0x1.2371d2126e97p-109,
        0x1.d2126e9700324p-109, 0x1.374b801924bbap-108, 0x1.c00c925dd413ap-107, 0x1.24bba82746486p-108,
        0x1.d413a32439fc3p-107, 0x1.a32439fc3bd63p-107, 0x1.cfe1deb1cb128p-110, 0x1.deb1cb129a738p-110,
        0x1.cb129a73ee88p-110, 0x1.4d39f74411af8p-109, 0x1.f74411afa975cp-109, 0x1.046bea5d7689p-107,
        0x1.ea5d768909d33p-107, 0x1.768909d338e04p-107, 0x1.09d338e04d68bp-107, 0x1.38e04d68befc8p-107,
        0x1.35a2fbf209cc8p-109, 0x1.7df904e64758ep-108, 0x1.04e64758e60d4p-108, 0x1.23ac7306a673ep-107,
        0x1.cc1a99cfa4e4p-109, 0x1.4ce7d272117e2p-108, 0x1.e93908bf177bfp-107, 0x1.08bf177bf2507p-107,
        0x1.177bf250763ffp-107, 0x1.f250763ff12ffp-107, 0x1.d8ffc4bffefp-109, 0x1.f12fffbc0b301p-107,
        0x1.ffbc0b301fde5p-107, 0x1.6603fbcbc462p-112, 0x1.fde5e2316b41p-111, 0x1.788c5ad05368cp-109,
        0x1.16b414da3eda6p-107, 0x1.4da3eda6cfd9p-111, 0x1.f6d367ecf27c8p-110, 0x1.b3f6793e584d8p-109,
        0x1.9e4f96136e9e8p-107, 0x1.96136e9e8c7ecp-107, 0x1.6e9e8c7ecd3cbp-107, 0x1.18fd9a797fa8ap-108,
        0x1.9a797fa8b5d48p-108, 0x1.7fa8b5d49eebp-108, 0x1.6ba93dd63f5fp-109, 0x1.3dd63f5f2f8bcp-109,
        0x1.8fd7cbe2f67ap-107, 0x1.cbe2f67a0e73ep-107, 0x1.ecf41ce7de294p-108, 0x1.ce7de294a4bap-112,
        0x1.ef14a525d4d7fp-107, 0x1.4a4ba9afed7ecp-108},
    {
        0x1.4acc9e21c820ep-161, 0x1.3c439041fe514p-162, 0x1.c820ff28b1d5ep-161, 0x1.fe5163abdebbcp-162,
        0x1.63abdebbc5618p-162, 0x1.ef5de2b0db922p-161, 0x1.e2b0db92371d2p-161, 0x1.b7246e3a424dcp-162,
        0x1.1b8e909374b8p-160, 0x1.2126e97003248p-161, 0x1.74b801924bba8p-160, 0x1.924bba82746p-168,
        0x1.2eea09d1921ccp-162, 0x1.04e8c90e7f0eep-161, 0x1.921cfe1deb1c8p-162, 0x1.3f877ac72c4a6p-160,
        0x1.7ac72c4a69cfbp-160, 0x1.2c4a69cfba208p-160, 0x1.a73ee88235f5p-162, 0x1.ba208d7d4baedp-160,
        0x1.1afa975da2426p-161, 0x1.4baed1213a671p-160, 0x1.a24274ce38134p-161, 0x1.3a671c09ad17dp-160,
        0x1.1c09ad17df904p-160, 0x1.ad17df904e647p-160, 0x1.df904e64758e6p-160, 0x1.3991d6398353p-162,
        0x1.d639835339f48p-162, 0x1.835339f49c844p-162, 0x1.9cfa4e422fc5cp-161, 0x1.272117e2ef7e4p-160,
        0x1.17e2ef7e4a0ecp-160, 0x1.defc941d8ffc4p-161, 0x1.283b1ff897ffcp-162, 0x1.8ffc4bffef02cp-161,
        0x1.2fffbc0b301f8p-163, 0x1.f7816603fbcbcp-160, 0x1.6603fbcbc462dp-160, 0x1.fbcbc462d6829p-160,
        0x1.c462d6829b47dp-160, 0x1.ad05368fb69b2p-161, 0x1.368fb69b3f678p-161, 0x1.db4d9fb3c9f2cp-160,
        0x1.9fb3c9f2c26ddp-160, 0x1.c9f2c26dd3d18p-160, 0x1.84dba7a31fb34p-161, 0x1.d3d18fd9a797fp-160,
        0x1.8fd9a797fa8b5p-160, 0x1.a797fa8b5d49ep-160, 0x1.fa8b5d49eeb1fp-160, 0x1.5d49eeb1faf97p-160,
        0x1.eeb1faf97c5ecp-160, 0x1.faf97c5ecf41cp-160, 0x1.7c5ecf41ce7dep-160, 0x1.9e839cfbc5294p-161,
        0x1.ce7de294a4ba9p-160, 0x1.e294a4ba9afedp-160, 0x1.497535fdafd88p-161, 0x1.35fdafd88fc6ap-161,
        0x1.afd88fc6ae842p-161, 0x1.1f8d5d085603p-162}};

}  // namespace plait::codegen::math
// clang-format on
