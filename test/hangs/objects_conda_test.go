//go:build conda

package hangs_test

import (
	"github.com/jobcrash/jobcrash/archive"
	"github.com/jobcrash/jobcrash/test/lab"
)

func init() {
	libfabric := func(provider string) lab.MPI {
		return over(lab.MPICH5, "MPIR_CVAR_CH4_NETMOD=ofi", "FI_TCP_IFACE=lo", "FI_SOCKETS_IFACE=lo", "FI_PROVIDER="+provider)
	}
	objectsSetups = append(objectsSetups, []objectsSetup{
		{name: "mpich5/tcp", mpi: lab.MPICH5, nodes: 2, unread: sends},
		{name: "mpich5/default", mpi: over(lab.MPICH5, "UCX_"), nodes: 1, unread: sends},
		{name: "mpich5/libfabric", mpi: libfabric("tcp"), nodes: 2, unread: sends},
		{name: "mpich5/rxm", mpi: libfabric(`tcp\;ofi_rxm`), nodes: 2, unread: transfers},
		{name: "mpich5/sockets", mpi: libfabric("sockets"), nodes: 2, unread: transfers},
		{name: "mpich42/default", mpi: over(lab.MPICH42, "UCX_", "FI_PROVIDER=tcp", "FI_TCP_IFACE=lo"), nodes: 1, unread: sends},
		{name: "mpich42/libfabric", mpi: over(lab.MPICH42, "FI_PROVIDER=tcp", "FI_TCP_IFACE=lo"), nodes: 2, unread: sends},
		{name: "mpich40/ch3", mpi: over(lab.MPICH40, "MPIR_CVAR_NEMESIS_TCP_NETWORK_IFACE=lo"), nodes: 2, unread: []string{archive.Send, members}},
		{name: "mvapich/tcp", mpi: lab.MVAPICH, nodes: 2, unread: sends},
		{name: "mvapich/default", mpi: over(lab.MVAPICH, "UCX_", "MPIR_CVAR_CH4_NETMOD", "FI_"), nodes: 1, unread: sends},
		{name: "intel/tcp", mpi: lab.IntelMPI, nodes: 2, unread: sends},
		{name: "intel/mixed", mpi: over(lab.IntelMPI, "I_MPI_FABRICS"), nodes: 2, unread: sends},
		{name: "intel/default", mpi: over(lab.IntelMPI, "I_MPI_FABRICS", "FI_PROVIDER=tcp"), nodes: 1, unread: sends},
		{name: "openmpi5/tcp", mpi: lab.OpenMPI5, nodes: 2},
		{name: "openmpi5/default", mpi: over(lab.OpenMPI5, "OMPI_MCA_pml", "OMPI_MCA_btl"), nodes: 1},
		{name: "openmpi5/ucx", mpi: over(lab.OpenMPI5, openMPIOverUCX...), nodes: 2, unread: sends},
	}...)
}
