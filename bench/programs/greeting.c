/* A kernel module: its link is relocatable, and follows the kernel's script for modules. */
#include <linux/module.h>

static int answer = 42;
module_param(answer, int, 0);

static int __init greet(void)
{
	pr_info("the module says %d\n", answer);
	return 0;
}

module_init(greet);
MODULE_DESCRIPTION("Prints a line");
MODULE_LICENSE("Dual MIT/GPL");
