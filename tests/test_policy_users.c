/* What a new user tries first. Every server is on the loopback address. */
#include "policy_script.h"

#define SERVED(text) "python3 -IS $FIXTURES/serve.py bash -euc '" text "'"
#define REPOSITORY                                                                                 \
	"git init -q site/r; echo text >site/r/file; git -C site/r add .\n"                        \
	"git -C site/r -c user.name=a -c user.email=a@b commit -qm a; git -C site/r update-server-info\n"
#define WHEEL                                                                                      \
	"mkdir -p site tiny-1.dist-info; cd tiny-1.dist-info; touch RECORD ../tiny.py\n"           \
	"printf 'Metadata-Version: 2.1\\nName: tiny\\nVersion: 1\\n' >METADATA\n"                  \
	"printf 'Wheel-Version: 1.0\\nRoot-Is-Purelib: true\\nTag: py3-none-any\\n' >WHEEL\n"      \
	"cd ..; zip -qrm site/tiny-1-py3-none-any.whl tiny*\n"

static const struct test_case cases[] = {
	{ JAIL(building_a_c_project,
	       "echo 'int main(void) { return 3; }' >a.c; echo 'a: a.o' >Makefile\n"
	       "fails jail --ro . make -s; said 'allow it with --rw .'; jail --rw . make -s\n"
	       "is \"$(ls -A | xargs)\" 'Makefile a a.c a.o'; jail ./a"),
	  .status = 3 },
	{ JAIL(git_clone_from_one_port_only,
	       REPOSITORY SERVED(
		       "clone=\"jail --rw . --connect localhost:$A git clone -q\"\n"
		       "$clone http://localhost:$A/r/.git a; is $(cat a/file) text\n"
		       "fails $clone http://127.0.0.1:$B/r/.git b; said \"--connect 127.0.0.1:$B\"\n"
		       "jail --rw . --host git.test=127.0.0.1 --connect git.test:$B git clone -q http://git.test:$B/r/.git b")) },
	{ JAIL(learning_an_address,
	       "mkdir site\n" SERVED(
		       "get=\"exec 3<>/dev/tcp/127.0.0.1\"; $JENNY learn -o p.ini bash -c \"$get/$A\"\n"
		       "jail --policy p.ini bash -c \"$get/$A\"; fails jail --policy p.ini bash -c \"$get/$B\"")) },
	{ JAIL(secrets_have_no_other_name,
	       "mkdir ~/.ssh sub; echo secret | tee .env sub/.env ~/.ssh/id >/dev/null; ln -s ~/.ssh keys\n"
	       "for try in 'cat .env' 'cat sub/../sub/.env' 'ln -s .env a; cat a' 'ln .env b; cat b' \\\n"
	       "	'mv .env c; cat c' 'cat /proc/self/cwd/.env' 'exec 3<.; cat /dev/fd/3/.env' \\\n"
	       "	'cat keys/id' 'cd ~/.ssh; cat id' 'mv ~/.ssh d; cat d/id' 'mv ~ e; cat e/.ssh/id' \\\n"
	       "	\"cat /proc/self/root$HOME/.ssh/id\"; do\n"
	       "	fails jail --rw .. --deny .env --deny '~/.ssh' sh -c \"$try\"; is $(grep -cx secret $SAID) 0\n"
	       "done") },

	/* The last case takes seconds. */
	{ JAIL(pip_install_from_one_port_only,
	       WHEEL SERVED(
		       "pip=\"jail --rw . --connect localhost:$A python3 -m pip -q install --retries 0 --no-index -t lib\"\n"
		       "fails $pip http://127.0.0.1:$B/tiny-1-py3-none-any.whl; said \"--connect 127.0.0.1:$B\"\n"
		       "$pip http://localhost:$A/tiny-1-py3-none-any.whl 2>$SAID || said nothing; test -e lib/tiny.py")),
	  .seconds = 120 },
};

int main(int argc, char **argv)
{
	return run_cases(cases, COUNT(cases) - !getenv("JENNY_TEST_LONG"), argc, argv);
}
