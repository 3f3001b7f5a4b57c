/* A library, of which -DRELEASE makes different builds. */
int tide(void)
{
	return RELEASE;
}
