/* Runtimes, a server, a build and CPython's own tests. Run by `make test-compat`. */
#include "script.h"

#define COMPAT "$FIXTURES/compat"
#define NGINX "$BUILD/examples/nginx"
#define MODULE(name) SCRIPT(nginx_module_##name, "python3 -B " COMPAT "/module.py " NGINX " " #name)
#define SLOW .seconds = 600
#define CPYTHON(module) SCRIPT(cpython_##module, "python3 " COMPAT "/cpython.py " #module " $RUN")

static const struct test_case cases[] = {
	{ SCRIPT(go, "same " COMPAT "/workout-go"), SLOW },
	{ SCRIPT(rust, "same " COMPAT "/workout-rust"), SLOW },
	{ SCRIPT(node, "same node " COMPAT "/workout.js"), SLOW },
	{ SCRIPT(java, "same java -XX:-UsePerfData " COMPAT "/Workout.java"), SLOW },
	{ SCRIPT(nginx_run, "python3 " COMPAT "/reload.py $RUN " NGINX "/nginx") },
	{ SCRIPT(nginx_preloaded, "python3 " COMPAT
				  "/reload.py env LD_PRELOAD=$BUILD/libjenny.so " NGINX "/nginx") },
	{ MODULE(compresses), SLOW },
	{ MODULE(authenticates), SLOW },
	{ MODULE(confines), SLOW },
	{ SCRIPT(make_this_project, "tar xf " COMPAT "/source.tar; unset MAKEFLAGS\n"
				    "$RUN make -sj2; build/jenny check"),
	  SLOW },
	{ CPYTHON(test_os), SLOW },
	{ CPYTHON(test_posix), SLOW },
	{ CPYTHON(test_signal), SLOW },
	{ CPYTHON(test_threading), SLOW },
	{ CPYTHON(test_subprocess), SLOW },
	{ CPYTHON(test_mmap), SLOW },
	{ CPYTHON(test_select), SLOW },
};

TEST_MAIN(cases)
