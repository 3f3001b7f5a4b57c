/* Stands in for an MPI library that the tests cannot have. */
const char *banner = BANNER;
const char MPII_Version_string[] = "3.4a2";
const char MPII_Version_device[] = "ch4:ofi";

int PMPI_Init(void) { return 0; }
