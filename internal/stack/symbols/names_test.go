package symbols

import "testing"

func TestReadable(t *testing.T) {
	for symbol, want := range map[string]string{
		"pack":                                  "pack",
		"pack.constprop.0.isra.0.cold":          "pack",
		"pack.part.12":                          "pack",
		"pack.llvm.8137461":                     "pack",
		"main._omp_fn.2.cold":                   "main._omp_fn.2",
		"_ZN4mesh6Solver4stepEi._omp_fn.0":      "mesh::Solver::step._omp_fn.0",
		"_ZNK4mesh6Solver4sizeEv.cold":          "mesh::Solver::size",
		"_ZN4mesh4nameB5cxx11Ev":                "mesh::name",
		"_ZN4mesh4GridIdEltERKS1_":              "mesh::Grid<double>::operator<",
		"_ZN4mesh4GridIdEclEi":                  "mesh::Grid<double>::operator()",
		"_ZZ4mainENKUliE0_clEi":                 "main::{lambda}::operator()",
		"_ZZZ4mainENKUlvE_clEvENKUlvE_clEv":     "main::{lambda}::operator()::{lambda}::operator()",
		"_ZNSt6vectorISt4pairIddESaIS1_EE2atEm": "std::vector<...>::at",
		"_Z3maxIiET_S0_S0_":                     "max<int>",
		"_Znot_mangled":                         "_Znot_mangled",
		"__halo_MOD_pack_edges":                 "halo::pack_edges",
		"__halo_MOD_pack_edges.isra.0":          "halo::pack_edges",
		"halo_mp_pack_edges_":                   "halo::pack_edges",
		"gmp_mp_add":                            "gmp_mp_add",
		"exchange_":                             "exchange_",
		"bad\xffbyte":                           "bad?byte",
	} {
		if got := readable(symbol); got != want {
			t.Errorf("%q reads %q, want %q", symbol, got, want)
		}
	}
}
