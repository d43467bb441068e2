"""The names of symbols, against what the toolchain's demangler says."""

import re
import shutil
import subprocess
from pathlib import Path

import pytest
from harness import PROGRAMS, swift_release

TOOLS = Path(shutil.which("swift-demangle")).resolve().parent
LIBRARIES = ("swiftCore", "swift_Concurrency", "Foundation", "FoundationEssentials", "Testing")
BINARIES = [TOOLS / "swift-format"]
BINARIES += [TOOLS.parent / f"lib/swift/linux/lib{name}.so" for name in LIBRARIES]

METHOD = "$s3App5CacheC6insertyySiF"
VARIABLE = "$s3App5CacheC4sizeSiv"
TYPE = "$s3App5CacheC"
CONFORMANCE = "$s3App5CacheCSHAA"

# What the toolchain's own binaries have little or none of: a stem, and endings for it.
RARE = {
    METHOD: "Ta TS Tc To TO TD Td TE TF TI TX Tx Twb TwB Twc Twd TwS HF Tv_r Tm.cold.1 TQ3_ TY0_ "
    "TJdSpSr TJpSpSr Si_TG5 Si_TB5 Si_Ts5 Si_Ti5 Si_Tgq5 Si_Tt0t2g5 Si_Tg5Tf4d_n yycTp5 yycTP5 "
    "Tf4gX_g Tf3pi12_n 3fooSiTf1c_n 3fooTf3psb_n QOMg QOMh QOMj QOMk QOHo fA0_ yycfU_yycfu0_ "
    "1LL_V1gyyF 1LL_VySi__GN 1xL0_Sivp 1xMXY 4TestfMf0_ 4TestfMf_1xfMu_",
    VARIABLE: "G w W r M x y b z i m au lu pZ pfP pfF pfW pWvi pACTKq pACTkq pACTkmu pACTkMA",
    TYPE: "fZ fE fe fD fd MC Mm Mb Hn D TC XDN XoN XuN XMtN XMTN mN WOr WOs WOB WOC WOD WOF WOH "
    "Si_SStTH SiTHq SiTh SiThq yS2icig yS2icip ACyc1xLlfC 1x_1y_WZ "
    + " ".join(f"4size5MacrofM{role}_" for role in "armpceqb"),
    CONFORMANCE: "Wa WG Wr Hc 4ItemWt",
    "$s": "SHMS SHWS SHHr 4ItemSHTM 3App007p_qcaDcoiyyF 3App0012vergenza_JFayyF 3App1nopyySiF "
    "3App1noPyySiF 3App007ab_qgJkyyF 3App5checkyySicfm 3App0015mainswift_tjGAafMX3_7_4TestfMf_ "
    "3App1fyyRvzlF 3App1fyySiRVzlF So3FooLeVN Bi8_Bv4_N $3_SiBVN $n3_N Si_SSQPN Si_QSiN "
    "Si_XxN Siz_SSXxN xz_XxN xz_Si_lXXN SH_pXmTN SH_3App1CCXcN SH_XlN yyXCN yyYbYAcN yyScMYccN "
    "SiIeggT_N SiIeggI_N SiIegAYn_N Ieg_Ieg_TRScMTU Ieg_Ieg_SiTy 3App1fQryFQOy_Qo_N",
    "@__swiftmacro_": "3App4TestfMf_",
}


def lines_of(*command, given=()):
    text = "".join(f"{line}\n" for line in given)
    done = subprocess.run(command, input=text, capture_output=True, encoding="utf-8", check=True)
    return done.stdout.split("\n")[:-1]


def ours(symbols):
    """For each, its name, its qualified name and its module."""
    return [tuple(line.split("\t")) for line in lines_of(PROGRAMS / "demangle", given=symbols)]


def theirs(symbols):
    return lines_of(TOOLS / "swift-demangle", "--simplified", "--compact", given=symbols)


def without_their_slips(name):
    """They print a private initialiser as T.().init, and put `each` on the wrong parameter."""
    return re.sub(r"(?<=\.)\(\)\.(?=init)|(?<=[< ])each (?=[A-Z]\d*[,>])", "", name)


def is_within(short, long):
    rest = iter(long)
    return all(letter in rest for letter in short)


@pytest.mark.parametrize("binary", BINARIES, ids=lambda path: path.name)
def test_every_symbol_of_a_binary(binary, capsys):
    listed = lines_of("nm", "-j", binary) or lines_of("nm", "-jD", binary)
    symbols = sorted({s for s in listed if s.startswith("$s")})
    rows = zip(symbols, ours(symbols), theirs(symbols), strict=True)
    named = [(symbol, names, expected) for symbol, names, expected in rows if names[0] != symbol]
    different = [(s, names[0], expected) for s, names, expected in named if names[0] != expected]
    identical = len(named) - len(different)
    with capsys.disabled():
        print(
            f"\n{binary.name}: {len(symbols)} symbols, {len(named) / len(symbols):.3%} demangled, "
            f"{identical / len(symbols):.3%} identical"
        )
    assert len(symbols) > (1000 if swift_release() > (6, 0) else 500)
    assert identical >= 0.998 * len(symbols) and len(named) >= 0.999 * len(symbols)
    assert [r for r in different if without_their_slips(r[1]) != without_their_slips(r[2])] == []
    assert [names for _, names, _ in named[::10] if not is_within(*names[:2])] == []


def test_rare_shapes():
    symbols = [stem + ending for stem, endings in RARE.items() for ending in endings.split()]
    rows = zip(symbols, ours(symbols), theirs(symbols), strict=True)
    if swift_release() < (6, 3):
        rows = [(s, names, expected) for s, names, expected in rows if expected != s]
    assert [(s, names[0], expected) for s, names, expected in rows
            if names[0] != expected or names[0] == s] == []


def test_qualified_names_and_modules():
    expected = {
        METHOD: ("App.Cache.insert(_:)", "App"),
        METHOD + "TY1_": ("App.Cache.insert(_:)", "App"),
        "$s3App4mainyyFyycfU_TA": ("partial apply for closure #1 in App.main()", "App"),
        "$s3AppyycfU_": ("closure #1 in App", "App"),
        "$sSa6appendyyxnF3App4NodeC_Tg5": ("specialized Swift.Array.append(_:)", "Swift"),
        "$sSS3AppE5shoutyyF": ("Swift.String.shout()", "App"),
        "$sSS3AppE5InnerV1fyyFyycfU_": ("closure #1 in Swift.String.Inner.f()", "App"),
        "$sSi3Lib1P3AppAaBP1fyyFTW": (
            "protocol witness for Lib.P.f() in conformance Swift.Int",
            "App",
        ),
        "$s3App5cacheSivp": ("App.cache", "App"),
        VARIABLE + "pZ": ("static App.Cache.size", "App"),
        TYPE + "4size_WZ": ("one-time initialization function for App.Cache.size", "App"),
        "$s3App3BoxVyAA4NodeCGMa": ("type metadata accessor for App.Box<Node>", "App"),
        TYPE + "SgWOh": ("outlined destroy of Cache?", ""),
        "$sIg_Ieg_TRTA": ("partial apply for thunk for @callee_guaranteed () -> ()", ""),
        "$s5plainSi_Tg5": ("specialized plain", ""),
    }
    assert dict(zip(expected, (names[1:] for names in ours(expected)))) == expected
