# Makes every fatal error print the calls that led to it.
package Backtrace;
use Carp ();
$SIG{__DIE__} = \&Carp::confess;
1;
